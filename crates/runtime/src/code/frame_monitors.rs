//! Which frame locked which monitor, for thread dumps.

use std::ops::ControlFlow;

use dewar_heap::{ObjectRef, Slot};
use dewar_host::{Home, Place};

use super::frames::{FrameKind, RawFrame};

/// Gathers the monitors of a stack's frames, which it is shown from the top down.
#[derive(Default)]
pub struct FrameMonitors {
    pub(super) depth: usize,
    /// Each with the depth of its Java frame, the latest first. A frame that is blocked may list the one that it
    /// wants, and one that is in `wait` lists the one that it has let go. They are valid until the next collection.
    pub found: Vec<(usize, ObjectRef)>,
}

impl FrameMonitors {
    /// `read` gives the reference that belongs in one of the frame's cells.
    pub(crate) fn add(&mut self, frame: RawFrame, kind: &FrameKind, read: impl Fn(Slot) -> ObjectRef) {
        let mut held: Vec<_> = match *kind {
            FrameKind::Baseline(_, code) => (0..u32::from(code.frame.monitors))
                .map(|index| (0, index, read(frame.reference_cell(code.frame.monitor(index)))))
                .collect(),
            FrameKind::Optimized(code, safepoint) => {
                let object_in = |place| match place {
                    // SAFETY: an object's id is the address of a cell that the code owns.
                    Place::Object(object) => Some(unsafe { Slot(object.0 as usize).load() }),
                    _ => frame.cell(place).map(|cell| read(Slot(cell as usize))),
                };
                let values = code.state(safepoint).values.into_iter();
                let monitors = values.filter_map(|value| match value.home {
                    Home::Monitor(index) => Some((value.owner, index, object_in(value.place)?)),
                    _ => None,
                });
                monitors.collect()
            }
            _ => Vec::new(),
        };
        held.retain(|(.., monitor)| !monitor.is_null());
        held.sort_by_key(|&(inlined, index, _)| (inlined, std::cmp::Reverse(index)));
        self.found.extend(held.into_iter().map(|(inlined, _, monitor)| (self.depth + inlined as usize, monitor)));
        let _ = kind.java_frames(frame.pc(), |_| {
            self.depth += 1;
            ControlFlow::Continue(())
        });
    }
}

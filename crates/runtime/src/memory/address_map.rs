//! Where the runtime's areas lie. They share the addresses below the heap's with whatever the process already has
//! there: a program that embeds the VM may have its code at 4 MB, and its C heap anywhere in the first gigabyte.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use dewar_heap::layout::{OLD_START, PINNED_START};

const MEGABYTE: usize = 1 << 20;
const HUGE_PAGE: usize = 2 * MEGABYTE;
/// Left free after each of the program's mappings, in case it is a heap that is growing.
const MARGIN: usize = 16 * MEGABYTE;

/// Where cache files are mapped. Code runs from there.
pub(crate) static WINDOW: Area = Area::new(0x1000_0000..0x2000_0000);
/// Baseline code in its first half, and optimized code in its second.
pub(crate) static CODE: Area = Area::new(0x2000_0000..0x4000_0000);
/// Class, method and field records.
pub(crate) static ARENA: Area = Area::new(0x4000_0000..PINNED_START);

/// A range of addresses that is settled before the VM starts.
pub(crate) struct Area {
    start: AtomicUsize,
    end: AtomicUsize,
}

impl Area {
    pub const fn new(range: Range<usize>) -> Self {
        Self { start: AtomicUsize::new(range.start), end: AtomicUsize::new(range.end) }
    }

    pub fn set(&self, range: Range<usize>) {
        self.start.store(range.start, Relaxed);
        self.end.store(range.end, Relaxed);
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.start.load(Relaxed)
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.end.load(Relaxed)
    }

    #[inline]
    pub fn get(&self) -> Range<usize> {
        self.start()..self.end()
    }

    #[inline]
    pub fn contains(&self, address: &usize) -> bool {
        self.get().contains(address)
    }

    pub fn len(&self) -> usize {
        self.get().len()
    }
}

/// Maps `range`, which nothing else may be using.
pub(crate) fn map_fixed(range: Range<usize>, protection: i32, flags: i32) -> io::Result<()> {
    let flags = flags | libc::MAP_FIXED_NOREPLACE | libc::MAP_NORESERVE;
    // SAFETY: `MAP_FIXED_NOREPLACE` leaves existing mappings alone.
    let start = unsafe { libc::mmap(range.start as *mut _, range.len(), protection, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn map_inaccessible(range: Range<usize>) -> io::Result<()> {
    map_fixed(range, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS)
}

/// Moves the areas if anything is in their way.
pub(crate) fn settle() -> io::Result<()> {
    let all = MARGIN..OLD_START;
    match map_inaccessible(all.clone()) {
        // SAFETY: the mapping was just made, and only to see whether it could be.
        Ok(()) => _ = unsafe { libc::munmap(all.start as *mut _, all.len()) },
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let areas = [&ARENA, &CODE, &WINDOW];
            let taken: Vec<_> = mappings()?.into_iter().map(|(addresses, _)| addresses).collect();
            let places = fit(areas.map(Area::len), &taken).ok_or_else(|| {
                io::Error::other(
                    "this process leaves too little room below 2 GB. Create the VM before the program has allocated \
                     so much, or link the program as position-independent",
                )
            })?;
            areas.into_iter().zip(places).for_each(|(area, place)| area.set(place));
        }
        // Mapping each area will say what is wrong.
        Err(_) => {}
    }
    // The window is mapped a file at a time, so a C heap could grow into it.
    // SAFETY: this only asks where that heap ends.
    if (unsafe { libc::sbrk(0) } as usize) < WINDOW.start() {
        let barrier = WINDOW.start()..WINDOW.start() + HUGE_PAGE;
        WINDOW.set(barrier.end..WINDOW.end());
        let _ = map_inaccessible(barrier);
    }
    Ok(())
}

/// The process's mappings, in order, each with the path of its file if it has one.
pub(crate) fn mappings() -> io::Result<Vec<(Range<usize>, Option<String>)>> {
    let parse = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let addresses = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some((addresses, line.find('/').map(|path| line[path..].to_owned())))
    };
    Ok(String::from_utf8_lossy(&fs::read("/proc/self/maps")?).lines().filter_map(parse).collect())
}

/// Places areas of these sizes, largest first, between the mappings. If need be, all shrink alike, down to an eighth.
fn fit<const COUNT: usize>(sizes: [usize; COUNT], mappings: &[Range<usize>]) -> Option<[Range<usize>; COUNT]> {
    let (mut gaps, mut start) = (Vec::new(), MARGIN);
    for mapping in mappings.iter().take_while(|mapping| mapping.start < OLD_START) {
        if mapping.end > PINNED_START {
            return None;
        }
        gaps.push(start..mapping.start);
        start = (mapping.end + MARGIN).next_multiple_of(HUGE_PAGE);
    }
    gaps.push(start..PINNED_START);
    (1..=8).rev().find_map(|eighths| {
        let mut gaps = gaps.clone();
        let place = |size: usize| {
            let size = size / 8 * eighths;
            let gap = gaps.iter_mut().filter(|gap| gap.len() >= size).min_by_key(|gap| gap.len())?;
            gap.start += size;
            Some(gap.start - size..gap.start)
        };
        sizes.into_iter().map(place).collect::<Option<Vec<_>>>()?.try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_areas_fit_wherever_a_c_heap_starts() {
        let sizes = [&ARENA, &CODE, &WINDOW].map(Area::len);
        for (length, eighths) in [(1, 6), (200, 5), (600, 3)] {
            for start in 12..1040 {
                let taken =
                    [(4, 11), (start, start + length)].map(|(start, end)| start * MEGABYTE..end * MEGABYTE + 4096);
                let places = fit(sizes, &taken).unwrap();
                assert!(places[0].len() >= sizes[0] / 8 * eighths, "{length} MB at {start} MB");
                let mut all = [&places[..], &taken, std::slice::from_ref(&(PINNED_START..OLD_START))].concat();
                all.sort_by_key(|range| range.start);
                assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start), "{all:x?}");
            }
        }
    }
}

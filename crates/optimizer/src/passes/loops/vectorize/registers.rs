//! Numbers a kernel's vectors anew, so that those that are never live together share a register.

use crate::ir::{Kernel, Step, Vector};

/// The destination, then the sources.
fn operands(step: &mut Step) -> (Option<&mut Vector>, &mut [Vector]) {
    match step {
        Step::Load(dst, _) => (Some(dst), &mut []),
        Step::Store(_, src) => (None, std::slice::from_mut(src)),
        Step::Compute(_, [dst, sources @ ..], _) => (Some(dst), sources),
    }
}

#[derive(Clone, Copy, Default)]
struct Life {
    born: Option<usize>,
    ends: usize,
    register: Option<u16>,
}

pub(super) fn assign(kernel: &mut Kernel) {
    let Kernel { inputs, setup, body, finish, outputs, registers, .. } = kernel;
    // Inputs come at position 0, and steps from 1.
    let looped = 1 + setup.len()..1 + setup.len() + body.len();
    let mut lives = vec![Life::default(); inputs.len() + setup.len() + body.len() + finish.len()];
    let mut note = |vector: Vector, position: usize| {
        let life = &mut lives[usize::from(vector.0)];
        let is_carried = *life.born.get_or_insert(position) < looped.start && looped.contains(&position);
        life.ends = if is_carried { looped.end } else { position };
    };
    inputs.iter().for_each(|&(vector, _)| note(vector, 0));
    let mut steps: Vec<&mut Step> = setup.iter_mut().chain(body).chain(finish).collect();
    for (position, step) in (1..).zip(&mut steps) {
        let (dst, sources) = operands(step);
        sources.iter().chain(dst.as_deref()).for_each(|&vector| note(vector, position));
    }
    outputs.iter().for_each(|&(vector, _)| note(vector, usize::MAX));

    // For each register, the last position at which it is taken.
    let mut taken_until = Vec::new();
    let mut place = |vector: &mut Vector, position: usize, first_source: Option<Vector>| {
        let life = &mut lives[usize::from(vector.0)];
        vector.0 = *life.register.get_or_insert_with(|| {
            // With two operands, a result can take the place of the first source but not of the second.
            let reused = first_source.map(|source| usize::from(source.0)).filter(|&at| taken_until[at] == position);
            let free = reused.or_else(|| taken_until.iter().position(|&until| until < position));
            let register = free.unwrap_or(taken_until.len());
            taken_until.resize(taken_until.len().max(register + 1), 0);
            taken_until[register] = life.ends;
            register as u16
        });
    };
    inputs.iter_mut().for_each(|(vector, _)| place(vector, 0, None));
    for (position, step) in (1..).zip(steps) {
        let (dst, sources) = operands(step);
        sources.iter_mut().for_each(|source| place(source, position, None));
        dst.into_iter().for_each(|dst| place(dst, position, sources.first().copied()));
    }
    outputs.iter_mut().for_each(|(vector, _)| place(vector, usize::MAX, None));
    *registers = u8::try_from(taken_until.len()).unwrap_or(u8::MAX);
}

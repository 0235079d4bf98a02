//! A vector kernel is one instruction, which borrows its vectors from the register allocator as temporaries.

use super::Selector;
use super::tile::Tile;
use crate::backend::lir::{Op, Type};
use crate::ir::{self, KernelId, Value};

pub fn kernel(selector: &mut Selector, value: Value, id: KernelId) -> Tile {
    let graph = selector.graph;
    let (kernel, block) = (&graph.kernels[id], graph[value].block.expect("a kernel is in a block"));
    let mut args = vec![selector.temp(), selector.temp()];
    let later = graph[block].body.iter().skip_while(|&&other| other != value);
    let results = later.filter(|&&other| graph[other].op == ir::Op::KernelResult).take(kernel.outputs.len());
    args.extend(results.map(|&result| selector.result(result)));
    args.extend((0..kernel.registers).map(|_| selector.temp_of(Type::Double)));
    args.extend(graph.args(value).iter().map(|&argument| selector.tile(argument).register()));
    selector.emit(Op::Kernel(id), &args)
}

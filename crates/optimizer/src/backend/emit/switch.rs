//! Switches: a dominant case is tested first, dense runs of cases take a jump table, and the rest a search tree that
//! is balanced by frequency.

use dewar_x64::{AluOp, Cond, Gpr, Label, Mem, Scale, Size};

use super::Emitter;
use crate::backend::lir::Block;
use crate::ir::SwitchId;

/// Up to this many runs are tested one after another.
const MAX_CHAIN: usize = 4;
/// A table may have this many entries for each run of keys.
const MAX_ENTRIES_PER_RUN: i64 = 8;

/// Consecutive keys with one target.
#[derive(Clone, Copy)]
struct Run {
    low: i32,
    high: i32,
    successor: usize,
    target: Label,
    weight: f32,
}

#[derive(Clone, Copy)]
struct Switch {
    key: Gpr,
    temps: [Gpr; 2],
    default: Label,
}

impl Emitter<'_> {
    pub fn switch(&mut self, block: Block, table: SwitchId, key: Gpr, temps: [Gpr; 2]) {
        let blocks = &self.input.lir.blocks;
        let successors = &blocks[block].successors;
        let mut runs: Vec<Run> = Vec::new();
        let mut run_counts = vec![0.0; successors.len()];
        for &(key, successor) in self.input.graph.switches[table].cases.iter().filter(|case| case.1 != 0) {
            let successor = successor as usize;
            match runs.last_mut() {
                Some(run) if run.successor == successor && run.high + 1 == key => run.high = key,
                _ => {
                    runs.push(Run {
                        low: key,
                        high: key,
                        successor,
                        target: self.label(successors[successor]),
                        weight: 0.0,
                    });
                    run_counts[successor] += 1.0;
                }
            }
        }
        for run in &mut runs {
            run.weight = blocks[successors[run.successor]].frequency / run_counts[run.successor];
        }

        let switch = Switch { key, temps, default: self.label(successors[0]) };
        let mut remaining = blocks[block].frequency;
        for _ in 0..2 {
            let Some(dominant) = runs.iter().position(|run| run.weight > 0.5 * remaining) else { break };
            let run = runs.remove(dominant);
            remaining -= run.weight;
            self.test_run(switch, run);
        }
        if self.search(switch, &mut runs) {
            self.go_to(successors[0]);
        }
    }

    /// Tells whether a key that matches nothing falls out at the end.
    fn search(&mut self, switch: Switch, runs: &mut [Run]) -> bool {
        if runs.len() <= MAX_CHAIN {
            runs.sort_by(|first, second| second.weight.total_cmp(&first.weight));
            runs.iter().for_each(|&run| self.test_run(switch, run));
            return true;
        }
        if i64::from(runs[runs.len() - 1].high) - i64::from(runs[0].low) < MAX_ENTRIES_PER_RUN * runs.len() as i64 {
            self.jump_through_table(switch, runs);
            return false;
        }
        let mut half = runs.iter().map(|run| run.weight).sum::<f32>() / 2.0;
        let median = runs.iter().take_while(|run| {
            half -= run.weight;
            half > 0.0
        });
        // Keeps the tree shallow whatever the weights are.
        let middle = median.count().clamp(runs.len() / 4, runs.len() * 3 / 4);
        let (below, above) = runs.split_at_mut(middle);
        let upper_half = self.out.asm.new_label();
        self.out.asm.alu_imm(AluOp::Cmp, Size::Dword, switch.key, above[0].low);
        self.out.jump(Some(Cond::GreaterEqual), upper_half);
        if self.search(switch, below) {
            self.out.jump(None, switch.default);
        }
        self.out.asm.bind(upper_half);
        self.search(switch, above)
    }

    fn test_run(&mut self, switch: Switch, run: Run) {
        if run.low == run.high {
            self.out.asm.alu_imm(AluOp::Cmp, Size::Dword, switch.key, run.low);
            self.out.jump(Some(Cond::Equal), run.target);
        } else {
            self.compare_with_range(switch, run.low, run.high);
            self.out.jump(Some(Cond::BelowEqual), run.target);
        }
    }

    /// Leaves the key's distance from `low` in the first temp, and "above" in the flags if it is outside the range.
    fn compare_with_range(&mut self, switch: Switch, low: i32, high: i32) {
        self.out.asm.lea(Size::Dword, switch.temps[0], Mem::base(switch.key, low.wrapping_neg()));
        self.out.asm.alu_imm(AluOp::Cmp, Size::Dword, switch.temps[0], high.wrapping_sub(low));
    }

    fn jump_through_table(&mut self, switch: Switch, runs: &[Run]) {
        let (low, [index, base], table) = (runs[0].low, switch.temps, self.out.asm.new_label());
        let mut targets = Vec::new();
        for run in runs {
            targets.resize(run.low.abs_diff(low) as usize, switch.default);
            targets.resize(run.high.abs_diff(low) as usize + 1, run.target);
        }
        self.jump_tables.push((table, targets));
        self.compare_with_range(switch, low, runs[runs.len() - 1].high);
        self.out.jump(Some(Cond::Above), switch.default);
        self.out.asm.lea(Size::Qword, base, Mem::label(table));
        self.out.asm.movsx(Size::Qword, Size::Dword, index, Mem::indexed(base, index, Scale::X4, 0));
        self.out.asm.alu(AluOp::Add, Size::Qword, base, index);
        self.out.asm.jmp_indirect(base);
    }
}

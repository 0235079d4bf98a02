//! The bottom-up matcher: labels each node with its cheapest rule for each form, then covers the trees from the roots.
//!
//! A tree is made of values that are used once, in the block that defines them. A child taken as [`Form::Reg`] is
//! computed where the HIR has it; in any other form it is absorbed, and so moves down to its root. A load moves only
//! within its *epoch*, which any store, call, guard or safepoint ends.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::Selector;
use super::grammar::RULES;
use super::rule::{Child, Node, Rule};
use super::terms::{Form, Forms, Terminal};
use super::tile::Tile;
use crate::ir::{Block, Effects, Op, Value};

static RULES_BY_TERMINAL: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut index = vec![Vec::new(); Terminal::COUNT];
    for (number, rule) in (0..128).zip(RULES) {
        rule.terminals.iter().for_each(|&terminal| index[terminal as usize].push(number));
    }
    index
});

// A label keeps twice the number of a rule in a byte.
const _: () = assert!(RULES.len() <= 128);

impl Selector<'_> {
    pub fn label_block(&mut self, block: Block, epoch: &mut u32) {
        *epoch += 1;
        for &value in &self.graph[block].body {
            if !self.usage[value].is_live {
                continue;
            }
            for &arg in self.graph.args(value) {
                if self.graph[arg].block.is_none() && self.labels[arg].forms == 0 {
                    self.label(arg, 0);
                }
            }
            self.label(value, *epoch);
            *epoch += u32::from(self.graph[value].op.effects().intersects(Effects::REQUIRED | Effects::SAFEPOINT));
        }
    }

    fn label(&mut self, value: Value, epoch: u32) {
        self.labels[value].epoch = epoch;
        for &number in &RULES_BY_TERMINAL[Terminal::of(&self.graph[value]) as usize] {
            let rule = &RULES[usize::from(number)];
            for is_swapped in [false, true].into_iter().take(1 + usize::from(rule.may_swap)) {
                let node = Node { value, is_swapped };
                let Some(cost) = self.cost(rule, node) else { continue };
                let (label, form) = (&mut self.labels[value], rule.form as usize);
                if label.forms >> form & 1 == 0 || cost < label.costs[form] {
                    label.forms |= 1 << form;
                    (label.costs[form], label.choices[form]) = (cost, 2 * number + u8::from(is_swapped));
                }
            }
        }
    }

    fn cost(&self, rule: &Rule, node: Node) -> Option<i8> {
        if rule.condition.is_some_and(|holds| !holds(self, node)) {
            return None;
        }
        let mut children = rule.children.iter();
        children.try_fold(rule.cost, |sum, &(child, forms)| Some(sum.saturating_add(self.best(node, child, forms)?.2)))
    }

    /// The cheapest of the `wanted` forms in which a child can be had, and what that adds to the rule's cost.
    fn best(&self, node: Node, child: Child, wanted: Forms) -> Option<(Value, Form, i8)> {
        const IN_REGISTER: Forms = Forms::of(&[Form::Reg]);
        let value = self.child(node, child);
        let label = &self.labels[value];
        let (mut forms, alone) = (label.forms & wanted.0 & !IN_REGISTER.0, label.costs[Form::Reg as usize]);
        if value == node.value {
            let costs = (0..Form::COUNT).filter(|form| forms >> form & 1 != 0).map(|form| (label.costs[form], form));
            return costs.min().map(|(cost, form)| (value, Form::ALL[form], cost));
        }
        if forms != 0 {
            forms &= self.absorbable(node.value, value).0;
        }
        // A constant costs something only where it is used. Other values are paid for, unless they are absorbed.
        let paid = if self.graph[value].block.is_none() { 0 } else { alone };
        let mut best = (wanted.0 & IN_REGISTER.0 != 0).then_some((value, Form::Reg, alone - paid));
        while forms != 0 {
            let form = forms.trailing_zeros() as usize;
            forms &= forms - 1;
            let cost = label.costs[form].saturating_sub(paid);
            if best.is_none_or(|(.., least)| cost < least) {
                best = Some((value, Form::ALL[form], cost));
            }
        }
        best
    }

    fn absorbable(&self, user: Value, value: Value) -> Forms {
        const READS_MEMORY: Forms = Forms::of(&[Form::Mem, Form::NarrowMem, Form::Masked, Form::Modified]);
        const FREE: Forms = Forms::of(&[Form::Decoded]);
        let (usage, block) = (self.usage[value], self.graph[value].block);
        if block.is_none() {
            Forms(u32::MAX)
        } else if usage.is_single() && block == self.graph[user].block {
            Forms(if self.labels[value].epoch == self.labels[user].epoch { u32::MAX } else { !READS_MEMORY.0 })
        } else if usage.is_only_index() {
            FREE | Forms::of(&[Form::Displaced])
        } else {
            FREE
        }
    }

    /// The rule that gives `value` in `form`.
    fn choice(&self, value: Value, form: Form) -> Option<(&'static Rule, Node)> {
        let node = self.matched(value, form)?;
        Some((&RULES[usize::from(self.labels[value].choices[form as usize] / 2)], node))
    }

    /// Finds the nodes that are computed by themselves. Users must be visited before what they use. Fails with an
    /// operation that no rule covers.
    pub fn find_roots(&mut self, block: Block) -> Result<(), Op> {
        for &value in self.graph[block].body.iter().rev() {
            let (usage, op) = (self.usage[value], self.graph[value].op);
            self.is_root[value] |= usage.is_held || usage.is_live && op.has(Effects::REQUIRED);
            if self.is_root[value] {
                self.cover(value, Form::Reg).ok_or(op)?;
            }
        }
        Ok(())
    }

    fn cover(&mut self, value: Value, form: Form) -> Option<()> {
        let (rule, node) = self.choice(value, form)?;
        if rule.children.is_empty() {
            self.graph.args(value).iter().for_each(|&arg| self.is_root[arg] = true);
        }
        for &(child, forms) in rule.children {
            match self.best(node, child, forms)? {
                (child, Form::Reg, _) => self.is_root[child] = true,
                (child, form, _) => self.cover(child, form)?,
            }
        }
        Some(())
    }

    /// Emits a covered node, and adds its tile to `tiles`.
    pub fn reduce(&mut self, value: Value, form: Form, tiles: &mut SmallVec<[Tile; 6]>) {
        let (rule, node) = self.choice(value, form).expect("the node was covered");
        let first = tiles.len();
        for &(child, forms) in rule.children {
            match self.best(node, child, forms).expect("the node was covered") {
                (child, Form::Reg, _) => tiles.push(Tile::Reg(self.vreg(child))),
                (child, form, _) => self.reduce(child, form, tiles),
            }
        }
        if let Some(action) = rule.action {
            let tile = action(self, node, &tiles[first..]);
            tiles.truncate(first);
            tiles.push(tile);
        }
        self.trace.inspect(|trace| trace.select(value, self.lir.insts.len()));
    }
}

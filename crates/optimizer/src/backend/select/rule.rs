//! The shape of a rule, and what its condition and its action may ask about a node.

use super::Selector;
use super::terms::{Form, Forms, Terminal};
use super::tile::Tile;
use crate::ir::{Access, Value};

/// Which node a rule's child is.
#[derive(Clone, Copy)]
pub enum Child {
    Arg(usize),
    Last,
    /// The node itself, in a form that an earlier rule gave it.
    Itself,
}

/// A node, as a rule sees it.
#[derive(Clone, Copy)]
pub struct Node {
    pub value: Value,
    /// The first two arguments have changed places.
    pub is_swapped: bool,
}

pub type Action = fn(&mut Selector, Node, &[Tile]) -> Tile;

pub struct Rule {
    pub form: Form,
    pub terminals: &'static [Terminal],
    pub children: &'static [(Child, Forms)],
    pub cost: i8,
    pub may_swap: bool,
    pub condition: Option<fn(&Selector, Node) -> bool>,
    /// With none, the children's tiles go straight to the rule above.
    pub action: Option<Action>,
}

/// The cheapest rules for one node.
#[derive(Clone, Copy, Default)]
pub struct Label {
    /// The [`Forms`] that it can take.
    pub forms: u32,
    /// The cost of each form, less what the children would cost by themselves.
    pub costs: [i8; Form::COUNT],
    /// For each form, twice the rule's index, plus one if it is swapped.
    pub choices: [u8; Form::COUNT],
    pub epoch: u32,
}

impl Selector<'_> {
    pub fn child(&self, node: Node, child: Child) -> Value {
        let args = self.graph.args(node.value);
        match child {
            Child::Arg(index) if index < 2 => args[index ^ usize::from(node.is_swapped)],
            Child::Arg(index) => args[index],
            Child::Last => args[args.len() - 1],
            Child::Itself => node.value,
        }
    }

    pub fn constant_arg(&self, node: Node, index: usize) -> Option<i64> {
        self.graph.as_const(self.child(node, Child::Arg(index)))
    }

    pub fn access(&self, node: Node) -> Access {
        self.graph[node.value].op.access().expect("the rule is for accesses")
    }

    /// `value` as the rule that gives it in `form` sees it, if one does.
    pub fn matched(&self, value: Value, form: Form) -> Option<Node> {
        let label = &self.labels[value];
        (label.forms >> form as usize & 1 != 0)
            .then(|| Node { value, is_swapped: label.choices[form as usize] & 1 != 0 })
    }
}

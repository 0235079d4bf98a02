//! What the walk has computed and checked so far. Each item holds in the blocks that its own block dominates.

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use cranelift_entity::{EntitySet, SecondaryMap};
use dewar_classfile::Kind;
use dewar_host::{ClassId, KnownClass};
use rustc_hash::FxHashMap;

use super::Builder;
use crate::fold::{self, Expression, Outcome, Test};
use crate::ir::{Alias, Block, Cond, Facts, Op, Type, Value};

/// Older facts about a value are forgotten, which keeps a query in constant time.
const MAX_FACTS_SEARCHED: usize = 12;

/// Why something holds: a guard in `block`, or else the branches that lead to `block`.
#[derive(Clone, Copy)]
pub struct Reason {
    pub block: Block,
    pub pin: PackedOption<Value>,
}

impl Reason {
    pub fn of_block(block: Block) -> Reason {
        Reason { block, pin: None.into() }
    }
}

pub enum Decision {
    /// With no reason, it is so everywhere.
    Known(bool, Option<Reason>),
    Open(Test),
}

/// A block's place in the dominator tree.
#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: PackedOption<Block>,
    depth: u32,
}

struct Learned {
    facts: Facts,
    reason: Reason,
    older: Option<u32>,
}

#[derive(Default)]
pub struct Knowledge {
    tree: SecondaryMap<Block, TreeNode>,
    /// The dominators of the current block, by depth.
    path: Vec<Block>,
    pub expressions: FxHashMap<Expression, Value>,
    tests: FxHashMap<Test, Reason>,
    learned: Vec<Learned>,
    newest_learned: SecondaryMap<Value, Option<u32>>,
    /// References whose class some path has tested, be it through the array that holds them.
    pub tested: EntitySet<Value>,
    /// These may yet get more arguments.
    pub loop_phis: EntitySet<Value>,
    /// Integers that are in the range of a kind narrower than `int`, because a descriptor says so.
    pub narrow: FxHashMap<Value, Kind>,
    /// The declared class of each array of which that is more than its facts say. It is only good for a guess.
    pub declared_arrays: FxHashMap<Value, ClassId>,
    /// Classes behind an initialization barrier.
    pub initialized: Vec<(ClassId, Block)>,
    anchors: SecondaryMap<Block, PackedOption<Value>>,
    anchors_of_loads: FxHashMap<Value, Value>,
}

impl Knowledge {
    pub fn new(entry: Block) -> Knowledge {
        Knowledge { path: vec![entry], ..Knowledge::default() }
    }

    pub fn add_block(&mut self, block: Block, dominator: Block) {
        self.tree[block] = TreeNode { parent: dominator.into(), depth: self.tree[dominator].depth + 1 };
    }

    /// Makes `block` the current block.
    pub fn enter(&mut self, block: Block) {
        self.path.resize(self.tree[block].depth as usize + 1, Block::reserved_value());
        let mut next = Some(block);
        while let Some(block) = next.filter(|&block| !self.is_in_force(block)) {
            self.path[self.tree[block].depth as usize] = block;
            next = self.tree[block].parent.expand();
        }
    }

    /// Whether `block` dominates the current block.
    pub fn is_in_force(&self, block: Block) -> bool {
        self.path.get(self.tree[block].depth as usize) == Some(&block)
    }

    pub fn common_dominator(&mut self, blocks: impl Iterator<Item = Block>) -> Block {
        let common = blocks.reduce(|common, block| {
            self.enter(block);
            let mut dominators = std::iter::successors(Some(common), |&block| self.tree[block].parent.expand());
            dominators.find(|&block| self.is_in_force(block)).expect("the entry dominates every block")
        });
        common.expect("a merge has predecessors")
    }

    pub fn learn(&mut self, value: Value, facts: Facts, reason: Reason) {
        let older = self.newest_learned[value].replace(self.learned.len() as u32);
        self.learned.push(Learned { facts, reason, older });
    }

    /// Newest first.
    fn learned_about(&self, value: Value) -> impl Iterator<Item = &Learned> {
        let at = |index: u32| &self.learned[index as usize];
        let chain = std::iter::successors(self.newest_learned[value].map(at), move |learned| learned.older.map(at));
        chain.take(MAX_FACTS_SEARCHED).filter(|learned| self.is_in_force(learned.reason.block))
    }

    fn reason_for(&self, test: Test) -> Option<Reason> {
        self.tests.get(&test).copied().filter(|reason| self.is_in_force(reason.block))
    }
}

impl Builder<'_> {
    /// The most useful of all that is known about a reference here.
    pub(super) fn facts(&self, value: Value) -> Facts {
        let is_class = |class: ClassId| !self.host.class(class).flags.is_interface();
        let mut best = self.graph[value].facts;
        for Learned { facts, .. } in self.known.learned_about(value) {
            let is_better = match (facts.class, best.class) {
                (Some(new), Some(old)) if !facts.exact => {
                    !best.exact && new != old && (self.host.is_subtype(new, old) || is_class(new) && !is_class(old))
                }
                (new, _) => new.is_some(),
            };
            best = Facts { non_null: best.non_null || facts.non_null, ..if is_better { *facts } else { best } };
        }
        best
    }

    /// Whether some known facts about `value` satisfy `suffice`, and for what reason: none if they are its own, and
    /// else the oldest.
    pub(super) fn prove(&self, value: Value, suffice: impl Fn(Facts) -> bool) -> Option<Option<Reason>> {
        if suffice(self.graph[value].facts) {
            return Some(None);
        }
        self.known.learned_about(value).filter(|learned| suffice(learned.facts)).last().map(|found| Some(found.reason))
    }

    /// Whether an object, if it is not null, is known to be an instance of `class` or known not to be.
    pub(super) fn is_instance(&self, object: Value, class: ClassId) -> Option<bool> {
        let target = self.host.class(class);
        let is_object = target.superclass.is_none() && !target.flags.is_interface() && !target.is_primitive;
        let proves = |facts: Facts| facts.class.is_some_and(|known| self.host.is_subtype(known, class));
        if is_object && target.element.is_none() || self.prove(object, proves).is_some() {
            return Some(true);
        }
        let facts = self.facts(object);
        let known = self.host.class(facts.class?);
        let is_plain = |info: dewar_host::ClassInfo| !info.flags.is_interface() && info.element.is_none();
        let are_apart = is_plain(known) && is_plain(target) && !self.host.is_subtype(class, facts.class?);
        (facts.exact || are_apart).then_some(false)
    }

    pub(super) fn common_class(&self, one: ClassId, other: ClassId) -> Option<ClassId> {
        let mut candidates = std::iter::successors(Some(one), |&class| self.host.class(class).superclass);
        if self.host.is_subtype(one, other) {
            Some(other)
        } else {
            candidates.find(|&up| self.host.is_subtype(other, up))
        }
    }

    /// The object whose class `record` is.
    fn classified(&self, record: Value) -> Option<Value> {
        self.graph[record].op.access().filter(|access| access.alias == Alias::Class).map(|_| self.graph.args(record)[0])
    }

    pub(super) fn decide(&mut self, test: Test) -> Decision {
        let test @ Test { cond, a, b } = match fold::condition(&mut self.graph, self.host, test) {
            Outcome::Known(holds) => return Decision::Known(holds, None),
            Outcome::Open(test) => test,
        };
        if self.graph[a].ty == Type::Ref
            && self.graph.as_const(b).is_some()
            && let Some(reason) = self.prove(a, |facts| facts.non_null)
        {
            return Decision::Known(cond == Cond::Ne, reason);
        }
        if let (Some(class), Some(object)) = (self.graph.as_class(b), self.classified(a)) {
            let known = match (cond, self.is_instance(object, class)) {
                (Cond::Eq | Cond::Ne, Some(true)) => None,
                (_, known) => known,
            };
            if let Some(is_instance) = known {
                let holds = is_instance == matches!(cond, Cond::Eq | Cond::Subtype);
                return Decision::Known(holds, Some(Reason::of_block(self.flow.block)));
            }
        }
        match (self.known.reason_for(test), self.known.reason_for(test.negated())) {
            (None, None) => Decision::Open(test),
            (holds, fails) => Decision::Known(holds.is_some(), holds.or(fails)),
        }
    }

    /// Notes that a test in canonical form holds from here on.
    pub(super) fn learn_test(&mut self, test @ Test { cond, a, b }: Test, reason: Reason) {
        if cond == Cond::Ne && self.graph[a].ty == Type::Ref && self.graph.as_const(b).is_some() {
            return self.known.learn(a, Facts { non_null: true, ..Facts::default() }, reason);
        }
        self.known.tests.insert(test, reason);
        if let Some(object) = self.classified(a) {
            self.known.tested.insert(object);
            if let (Cond::Eq | Cond::Subtype, class @ Some(_)) = (cond, self.graph.as_class(b)) {
                self.known.learn(object, Facts { class, exact: cond == Cond::Eq, non_null: false }, reason);
            }
        }
    }

    /// The instruction that stands for `reason` in a load's pins.
    pub(super) fn pin(&mut self, reason: Option<Reason>) -> PackedOption<Value> {
        let Some(Reason { block, pin }) = reason else { return None.into() };
        if pin.is_none() && self.known.anchors[block].is_none() {
            let is_first = |&&value: &&Value| matches!(self.graph[value].op, Op::Parameter(_) | Op::Exception);
            let position = self.graph[block].body.iter().take_while(is_first).count();
            let anchor = self.graph.add(Op::Anchor, Type::Void, &[]);
            self.graph.insert(block, position, anchor);
            self.known.anchors[block] = anchor.into();
        }
        if pin.is_some() { pin } else { self.known.anchors[block] }
    }

    /// For a load that relies on everything before it.
    pub(super) fn pin_here(&mut self) -> PackedOption<Value> {
        self.append(Op::Anchor, Type::Void, &[]).into()
    }

    /// Why an object has the class that the verifier gives it here, when no fact says so. If nothing has tested its
    /// class, it has had that class since it was defined.
    pub(super) fn pin_verified_class(&mut self, object: Value) -> PackedOption<Value> {
        match self.graph[object].block.expand() {
            Some(home) if !self.known.tested.contains(object) => match self.graph[object].op {
                Op::Load(_) => self.pin_at_load(object, home),
                _ => self.pin(Some(Reason::of_block(home))),
            },
            _ => self.pin_here(),
        }
    }

    /// A load may move up, or give way to what was stored, past the guards in its block that vouch for its class.
    fn pin_at_load(&mut self, load: Value, home: Block) -> PackedOption<Value> {
        let graph = &mut self.graph;
        let anchor = self.known.anchors_of_loads.entry(load).or_insert_with(|| {
            let position = graph[home].body.iter().rposition(|&value| value == load).expect("its block lists it");
            let anchor = graph.add(Op::Anchor, Type::Void, &[]);
            graph.insert(home, position, anchor);
            anchor
        });
        (*anchor).into()
    }

    /// Takes the verifier's word for the class of an object about which nothing better is known.
    pub(super) fn trust_class(&mut self, object: Value, class: Option<ClassId>) {
        let facts = self.declared_facts(object, class);
        if facts.class.is_some_and(|class| self.is_instance(object, class).is_none())
            && self.graph.as_const(object).is_none()
        {
            let reason = Reason { block: self.flow.block, pin: self.pin_verified_class(object) };
            self.known.learn(object, facts, reason);
        }
    }

    /// The verifier does not check interfaces. So a declaration that names one proves nothing, and one that names an
    /// array of them proves only an array of references.
    pub(super) fn declared_facts(&mut self, value: Value, class: Option<ClassId>) -> Facts {
        let infos = std::iter::successors(class.map(|class| self.host.class(class)), |info| {
            info.element.filter(|(kind, _)| kind.is_reference()).map(|(_, component)| self.host.class(component))
        });
        match infos.enumerate().last() {
            Some((_, innermost)) if !innermost.flags.is_interface() => {
                Facts { class, exact: innermost.is_leaf, non_null: false }
            }
            Some((1.., _)) => {
                self.known.declared_arrays.extend(class.map(|class| (value, class)));
                Facts { class: Some(self.object_array()), ..Facts::default() }
            }
            _ => Facts::default(),
        }
    }

    pub(super) fn object_array(&self) -> ClassId {
        self.host.array_of(self.host.known_class(KnownClass::Object))
    }
}

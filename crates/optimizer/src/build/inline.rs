//! Which calls to inline, and walking a callee in its caller's place.

use dewar_classfile::{FieldType, Kind};
use dewar_host::{MethodHints, MethodId, MethodInfo};

use super::calls::Call;
use super::flow::{BAD_FRAME, Flow, Path};
use super::scope::{Scope, Survey};
use super::{Builder, MAX_REFUSED_CALLEES, Step, Stop, survives};
use crate::ir::Value;

/// Sizes are in bytecode bytes. A trivial method is about as big as a call to it.
const TRIVIAL_SIZE: usize = 12;
const SMALL_SIZE: usize = 40;
/// For a callee that gets an object allocated in this compilation, which may then need no allocation.
const SEES_ALLOCATION_SIZE: usize = 100;
/// A method that calls itself and does little else is unfolded once more than others.
const SHORT_RECURSION_SIZE: usize = 64;
const HOT_SIZE: usize = 325;
/// A bigger callee with this much machine code of its own is called instead.
const MAX_OPTIMIZED_BYTES: u32 = 4000;

/// How often a call must run, as a share of the method's calls or of its hottest loop's entries.
const WARM: f32 = 0.02;
const HOT: f32 = 0.1;
/// Trips of the hottest loop that weigh as much as one call of the method.
const TRIPS_PER_CALL: f32 = 16.0;

/// The graph sizes up to which hot, small and forced callees are inlined.
const HOT_BUDGET: usize = 3500;
const SMALL_BUDGET: usize = 7000;
const FORCED_BUDGET: usize = 15_000;
const MAX_DEPTH: usize = 14;
const MAX_FORCED_DEPTH: usize = 64;
/// How often one method may be in the chain already: for the same work, and for a receiver known to be another.
const MAX_RECURSION: usize = 1;
const MAX_CHAINED_RECEIVERS: usize = 5;

impl<'a> Builder<'a> {
    /// Innermost first.
    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope<'a>> {
        [&self.scope].into_iter().chain(self.callers.iter().rev())
    }

    pub(super) fn would_inline(&self, method: MethodId, args: &[Value]) -> bool {
        let info = self.host.method(method);
        info.hints.contains(MethodHints::INTRINSIC_CANDIDATE) || self.judge(method, &info, args).is_ok()
    }

    /// The reason for or against inlining.
    fn judge(&self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Result<&'static str, &'static str> {
        let refuse_if = |holds: bool, reason| if holds { Err(reason) } else { Ok(()) };
        let is_forced = |info: &MethodInfo| info.hints.intersects(MethodHints::FORCE_INLINE | MethodHints::LAMBDA_FORM);
        let size = info.code.ok_or("no bytecode")?.bytecode.len();
        let nodes = self.graph.nodes.len();
        refuse_if(!self.options.is_enabled("inline") || info.hints.contains(MethodHints::DONT_INLINE), "forbidden")?;
        let differs = info.hints ^ self.scope.info.hints;
        refuse_if(differs.contains(MethodHints::UNINTERRUPTIBLE), "uninterruptible")?;
        refuse_if(self.refused.len() >= MAX_REFUSED_CALLEES || self.refused.contains(&method), "cannot be compiled")?;
        refuse_if(!info.has_run && size > 1, "never run")?;
        refuse_if(nodes > FORCED_BUDGET || self.callers.len() >= MAX_FORCED_DEPTH, "over budget")?;

        let is_new = |value: Value| self.graph[value].op.is_allocation();
        let is_known = |value: Value| is_new(value) || self.as_object(value).is_some();
        let same_methods = || self.scopes().filter(|scope| scope.method == method);
        let is_chain = args.first().is_some_and(|&first| {
            is_known(first) && same_methods().all(|scope| scope.receiver != Some(first) && !info.flags.is_static())
        });
        let is_form = info.hints.contains(MethodHints::LAMBDA_FORM);
        let is_short_recursion = method == self.scope.method && size <= SHORT_RECURSION_SIZE;
        let limit =
            if is_chain || is_form { MAX_CHAINED_RECEIVERS } else { MAX_RECURSION + usize::from(is_short_recursion) };
        refuse_if(same_methods().count() > limit, "recursive")?;

        let heat = self.frequency() / (self.peak_frequency / TRIPS_PER_CALL).max(1.0);
        if is_forced(info) {
            // A method handle unfolds into much code, which is wasted where it hardly runs.
            return refuse_if(is_form && heat < WARM && !is_forced(&self.scope.info), "cold").map(|()| "forced");
        }
        if size <= TRIVIAL_SIZE && (heat >= WARM || nodes <= SMALL_BUDGET) {
            return Ok("trivial");
        }
        refuse_if(heat < WARM, "cold")?;
        refuse_if(self.callers.iter().filter(|scope| !is_forced(&scope.info)).count() >= MAX_DEPTH, "too deep")?;
        refuse_if(nodes > SMALL_BUDGET, "over budget")?;
        let sees_allocation = args.iter().any(|&arg| is_new(arg));
        let is_big = info.optimized_bytes.is_some_and(|bytes| bytes > MAX_OPTIMIZED_BYTES);
        refuse_if(is_big && !sees_allocation, "already compiled into much code")?;
        if size <= SMALL_SIZE || sees_allocation && size <= SEES_ALLOCATION_SIZE {
            return Ok("small");
        }
        refuse_if(size > HOT_SIZE, "too big")?;
        refuse_if(heat < HOT || !info.has_profile, "not hot")?;
        refuse_if(nodes + size > HOT_BUDGET, "over budget").map(|()| "hot")
    }

    /// The flow goes on if the call is not inlined.
    pub(super) fn try_inline(&mut self, method: MethodId, info: &MethodInfo<'a>, call: &mut Call) -> Step<()> {
        let verdict = self.judge(method, info, call.args);
        self.trace_call(method, verdict);
        let Some(code) = info.code.filter(|_| verdict.is_ok()) else { return Ok(()) };
        let survey = match self.surveys.get(&method) {
            Some(survey) => survey.clone(),
            None => {
                let Ok(survey) = Survey::new(self.host, method, &code, 0) else { return Ok(()) };
                self.surveys.entry(method).or_insert(survey).clone()
            }
        };
        self.graph.bytecode_bytes += code.bytecode.len() as u32;
        let mut scope = Scope::new(method, *info, code, survey, self.flow.block);
        scope.caller_state = Some(self.state_now(self.scope.bci));
        scope.caller_is_protected = self.is_protected(self.scope.span);
        self.inline(scope, call)
    }

    fn inline(&mut self, scope: Scope<'a>, call: &mut Call) -> Step<()> {
        let mut caller = self.suspend();
        self.flow = Flow { memory: std::mem::take(&mut caller.memory), ..Flow::new(caller.block, &scope.code) };
        self.callers.push(std::mem::replace(&mut self.scope, scope));
        self.trace_scope();
        self.pass_arguments(call.args)?;
        self.enter_method()?;
        self.walk()?;

        let callee = std::mem::replace(&mut self.scope, self.callers.pop().ok_or(BAD_FRAME)?);
        self.trace_bytecode(self.scope.bci);
        let into_caller = |Path { flow, result }| Path {
            flow: Flow { block: flow.block, memory: flow.memory, ..caller.clone() },
            result,
        };
        call.paths.extend(callee.returns.into_iter().map(into_caller));
        survives(self.rethrow(callee.throws.into_iter().map(into_caller).collect()))?;
        Err(Stop::Dead)
    }

    fn pass_arguments(&mut self, args: &[Value]) -> Step<()> {
        let holder = self.scope.info.holder;
        let mut args = args.iter().copied();
        for (slot, declared) in self.parameters() {
            let (kind, value) = (declared.map_or(Kind::Reference, FieldType::kind), args.next().ok_or(BAD_FRAME)?);
            if self.graph[value].ty.kind() != kind.on_stack() {
                return Err(BAD_FRAME);
            }
            match declared {
                None => self.trust_class(value, Some(holder)),
                Some(FieldType(b"Ljava/lang/Object;")) => {}
                Some(declared) if kind.is_reference() && self.graph[value].facts.class.is_none() => {
                    self.trust_class(value, self.host.class_of_descriptor(holder, declared.0));
                }
                Some(_) => {}
            }
            self.flow.set(slot, kind, value)?;
        }
        Ok(())
    }
}

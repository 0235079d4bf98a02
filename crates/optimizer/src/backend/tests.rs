//! The machine code for small graphs. `UPDATE_EXPECT=1 cargo test` refreshes the listings.

use std::fmt::Write;

use dewar_classfile::Kind;
use dewar_host::{CompiledCode, Home, OnException, Place, Root, SafepointKind, Symbol, TrapReason};
use dewar_x64::CpuFeatures;
use expect_test::{Expect, expect};

use crate::Options;
use crate::ir::Type::{Address, Double, Int, Long, Ref, Void};
use crate::ir::{Access, Alias, Block, Card, Cond, Graph, Op, StateEntry, SwitchTable, Throws, Type, Value};
use crate::testing::MockHost;

struct Method {
    host: MockHost,
    graph: Graph,
    block: Block,
}

fn field(kind: Kind, offset: i32) -> Access {
    Access::at(kind, Alias::Any, offset)
}

fn element(kind: Kind) -> Access {
    Access { indexed: true, scale: kind.size().ilog2() as u8, ..field(kind, dewar_host::abi::object::array_base(kind)) }
}

impl Method {
    fn new<const N: usize>(cpu: CpuFeatures, parameters: [Type; N]) -> (Method, [Value; N]) {
        let mut host = MockHost::new("class Box\nfield value I\nmethod static native run ()V");
        host.cpu = cpu;
        let graph = Graph::new(host.method_id("Box.run"), None);
        let mut method = Method { host, block: graph.entry, graph };
        let values = std::array::from_fn(|index| method.op(Op::Parameter(index as u16), parameters[index], &[]));
        (method, values)
    }

    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.append(self.block, op, ty, args)
    }

    fn with_constant(&mut self, op: Op, value: Value, constant: i64) -> Value {
        let ty = self.graph[value].ty;
        let constant = self.graph.constant(ty, constant);
        self.op(op, ty, &[value, constant])
    }

    fn safepoint(&mut self, op: Op, ty: Type, args: &[Value], locals: &[Value]) -> Value {
        let value = self.op(op, ty, args);
        let entries = (0..).zip(locals).map(|(slot, &value)| StateEntry { home: Home::Slot(slot), value });
        self.graph[value].state = self.graph.add_state(self.graph.method, 0, None, entries).into();
        value
    }

    fn null_check(&mut self, object: Value) {
        let null = self.graph.null();
        self.safepoint(Op::Guard(Cond::Ne, TrapReason::NullCheck), Void, &[object, null], &[object]);
    }

    fn call(&mut self, locals: &[Value]) -> Value {
        let callee = self.graph.symbol(Symbol::Method(self.graph.method));
        self.safepoint(Op::Call { dispatch: false }, Void, &[callee], locals)
    }

    fn fork<const N: usize>(&mut self, op: Op, args: &[Value], probabilities: [f32; N]) -> [Block; N] {
        self.op(op, Void, args);
        probabilities.map(|probability| {
            let next = self.graph.add_block(0.0);
            self.graph.add_edge(self.block, next, probability);
            next
        })
    }

    fn jump(&mut self, to: Block) {
        self.op(Op::Jump, Void, &[]);
        self.graph.add_edge(self.block, to, 1.0);
    }

    fn compile(mut self, result: &[Value]) -> CompiledCode {
        self.op(Op::Return, Void, result);
        crate::analysis::verify(&self.graph).unwrap();
        super::generate(&mut self.graph, &self.host, &Options { verify: true, ..Options::default() }).unwrap()
    }

    /// Lists the code after the prologue, with offsets only where something jumps.
    fn check(self, result: &[Value], expected: Expect) -> CompiledCode {
        let code = self.compile(result);
        let prologue = if code.frame_size > 0 { 3 } else { 0 };
        let lines: Vec<_> =
            dewar_x64::instructions(&code.bytes).skip(prologue).take_while(|(_, text)| text != "int3").collect();
        let mut listing = String::new();
        for (offset, text) in lines.iter().filter(|(_, text)| !text.starts_with("nop")) {
            if lines.iter().any(|(_, jump)| jump.starts_with('j') && jump.ends_with(&format!(" {offset:#x}"))) {
                writeln!(listing, "{offset:#x}:").unwrap();
            }
            let note = if code.safepoint_index(offset + 1).is_some_and(|_| !text.starts_with("push")) {
                " ; may fault"
            } else {
                ""
            };
            writeln!(listing, "  {text}{note}").unwrap();
        }
        // The expected text loses any indentation that all its lines share.
        if listing.lines().all(|line| line.starts_with(' ')) {
            listing = listing.lines().flat_map(|line| [line.trim_start(), "\n"]).collect();
        }
        expected.assert_eq(&listing);
        code
    }
}

fn roots(code: &CompiledCode, safepoint: usize) -> Vec<Root> {
    let mut roots = Vec::new();
    code.for_each_root(&code.safepoints[safepoint], |root| roots.push(root));
    roots
}

#[test]
fn sum_with_a_shift_is_one_lea() {
    let (mut method, [a, b]) = Method::new(CpuFeatures::SSE2, [Int, Int]);
    let scaled = method.with_constant(Op::Shl, b, 2);
    let sum = method.op(Op::Add, Int, &[scaled, a]);
    let result = method.with_constant(Op::Add, sum, 7);
    method.check(
        &[result],
        expect![[r#"
              lea eax, [rdi+rsi*4+7]
              ret
        "#]],
    );
}

#[test]
fn field_increment_updates_memory_and_checks_for_null() {
    let (mut method, [object]) = Method::new(CpuFeatures::SSE2, [Ref]);
    method.null_check(object);
    let old = method.op(Op::Load(field(Kind::Int, 8)), Int, &[object]);
    let new = method.with_constant(Op::Add, old, 1);
    method.op(Op::Store(field(Kind::Int, 8)), Void, &[object, new]);
    let code = method.check(
        &[],
        expect![[r#"
              add dword ptr [rdi*8+8], 1 ; may fault
              leave
              ret
        "#]],
    );
    assert_eq!(code.safepoints[0].kind, SafepointKind::Trap(TrapReason::NullCheck));
    assert_eq!(code.state(&code.safepoints[0]).values[0].place, Place::Gpr(7));
}

#[test]
fn load_stays_ahead_of_a_store() {
    let (mut method, [first, second, value]) = Method::new(CpuFeatures::SSE2, [Ref, Ref, Int]);
    let old = method.op(Op::Load(field(Kind::Int, 8)), Int, &[first]);
    method.op(Op::Store(field(Kind::Int, 8)), Void, &[second, value]);
    let sum = method.op(Op::Add, Int, &[value, old]);
    method.check(
        &[sum],
        expect![[r#"
              mov eax, [rdi*8+8]
              mov [rsi*8+8], edx
              add eax, edx
              ret
        "#]],
    );
}

#[test]
fn null_check_stays_ahead_of_a_store_elsewhere() {
    let (mut method, [first, second]) = Method::new(CpuFeatures::SSE2, [Ref, Ref]);
    method.null_check(first);
    method.op(Op::Store(Access { card: Card::Object, ..field(Kind::Reference, 8) }), Void, &[second, first]);
    let value = method.op(Op::Load(field(Kind::Char, 12)), Int, &[first]);
    method.check(
        &[value],
        expect![[r#"
          test edi, edi
          je 0x27
          mov [rsi*8+8], edi
          shr esi, 6
          mov byte ptr [rsi+0x78000000], 1
          movzx eax, word ptr [rdi*8+0xc]
          leave
          ret
        0x27:
          call qword ptr [r15+0x50]
    "#]],
    );
}

#[test]
fn range_check_reads_the_length_in_place_and_bytes_need_no_decoding() {
    let (mut method, [array, index]) = Method::new(CpuFeatures::SSE2, [Ref, Int]);
    method.null_check(array);
    let length = method.op(Op::Load(field(Kind::Int, 8)), Int, &[array]);
    method.safepoint(Op::Guard(Cond::Below, TrapReason::RangeCheck), Void, &[index, length], &[array, index]);
    let address = method.op(Op::Decode, Address, &[array]);
    let byte = method.op(Op::Load(element(Kind::Byte)), Int, &[address, index]);
    let result = method.with_constant(Op::And, byte, 0xff);
    method.check(
        &[result],
        expect![[r#"
          mov esi, esi
          cmp esi, [rdi*8+8] ; may fault
          jae 0x1a
          movzx eax, byte ptr [rsi+rdi*8+0xc]
          leave
          ret
        0x1a:
          call qword ptr [r15+0x50]
    "#]],
    );
}

#[test]
fn index_gives_up_its_constant_only_if_it_cannot_be_negative() {
    let (mut method, [array, index]) = Method::new(CpuFeatures::SSE2, [Ref, Int]);
    let address = method.op(Op::Decode, Address, &[array]);
    let [before, after] = [-1, 1].map(|step| method.with_constant(Op::Add, index, step));
    let value = method.op(Op::Load(element(Kind::Int)), Int, &[address, before]);
    method.op(Op::Store(element(Kind::Int)), Void, &[address, after, value]);
    method.check(
        &[],
        expect![[r#"
              mov esi, esi
              shl rdi, 3
              lea eax, [rsi+1]
              mov ebx, [rdi+rsi*4+8]
              mov [rdi+rax*4+0xc], ebx
              ret
        "#]],
    );
}

#[test]
fn min_and_max_follow_the_aliasing_of_their_operands() {
    let (mut method, [a, b, c]) = Method::new(CpuFeatures::SSE2, [Long, Long, Long]);
    let fresh = method.op(Op::Min, Long, &[a, b]);
    let over_second = method.op(Op::Max, Long, &[a, c]);
    let over_first = method.op(Op::Min, Long, &[over_second, a]);
    method.safepoint(Op::Poll, Void, &[], &[fresh, over_first, a, b]);
    method.check(
        &[],
        expect![[r#"
          mov rax, rdi
          cmp rax, rsi
          cmovg rax, rsi
          cmp rdx, rdi
          cmovl rdx, rdi
          cmp rdx, rdi
          cmovg rdx, rdi
          cmp rsp, [r15]
          jb 0x27
        0x25:
          leave
          ret
        0x27:
          push rax
          call qword ptr [r15+0x58]
          add rsp, 8
          jmp 0x25
    "#]],
    );
}

#[test]
fn three_operand_forms_depend_on_the_cpu() {
    let check = |cpu, expected| {
        let (mut method, [a, count, x, y]) = Method::new(cpu, [Int, Int, Double, Double]);
        let shifted = method.op(Op::Shl, Int, &[a, count]);
        let converted = method.op(Op::Convert, Double, &[shifted]);
        let difference = method.op(Op::Sub, Double, &[y, x]);
        let result = method.op(Op::Div, Double, &[converted, difference]);
        method.check(&[result], expected);
    };
    check(
        CpuFeatures::SSE2,
        expect![[r#"
              mov ecx, esi
              shl edi, cl
              xorps xmm14, xmm14
              cvtsi2sd xmm14, edi
              subsd xmm1, xmm0
              movaps xmm0, xmm14
              divsd xmm0, xmm1
              ret
        "#]],
    );
    check(
        CpuFeatures::ALL,
        expect![[r#"
              shlx eax, edi, esi
              xorps xmm14, xmm14
              cvtsi2sd xmm14, eax
              vsubsd xmm13, xmm1, xmm0
              vdivsd xmm0, xmm14, xmm13
              ret
        "#]],
    );
}

#[test]
fn floats_are_selected_with_a_mask() {
    let (mut method, [a, b, c]) = Method::new(CpuFeatures::SSE2, [Double, Double, Double]);
    let result = method.op(Op::Select(Cond::NotFloatLt), Double, &[a, b, c, b]);
    method.check(
        &[result],
        expect![[r#"
        movaps xmm15, xmm0
        cmpnltpd xmm15, xmm1
        movaps xmm0, xmm2
        pxor xmm0, xmm1
        pand xmm0, xmm15
        pxor xmm0, xmm1
        ret
    "#]],
    );
}

#[test]
fn only_an_int_from_outside_needs_to_be_widened_in_place() {
    let (mut method, [a, b]) = Method::new(CpuFeatures::SSE2, [Int, Int]);
    let mixed = method.op(Op::Xor, Int, &[a, b]);
    let [mixed, b] = [mixed, b].map(|int| method.op(Op::ZeroExtend, Long, &[int]));
    let result = method.op(Op::Mul, Long, &[mixed, b]);
    method.check(
        &[result],
        expect![[r#"
        xor edi, esi
        mov esi, esi
        mov rax, rdi
        imul rax, rsi
        ret
    "#]],
    );
}

#[test]
fn masks_are_tested_and_selects_do_not_branch() {
    let (mut method, [flags, a, b]) = Method::new(CpuFeatures::SSE2, [Int, Long, Long]);
    let (bit, zero) = (method.with_constant(Op::And, flags, 4), method.graph.int(0));
    let result = method.op(Op::Select(Cond::Ne), Long, &[bit, zero, a, b]);
    method.check(
        &[result],
        expect![[r#"
              test dil, 4
              mov rax, rdx
              cmovne rax, rsi
              ret
        "#]],
    );
}

#[test]
fn loop_is_rotated_and_its_cold_call_does_the_spilling() {
    let (mut method, [array, count]) = Method::new(CpuFeatures::SSE2, [Ref, Long]);
    let (address, zero) = (method.op(Op::Decode, Address, &[array]), method.graph.long(0));
    let [header] = method.fork(Op::Jump, &[], [1.0]);
    method.block = header;
    let [index, sum] = [(); 2].map(|()| method.op(Op::Phi, Long, &[zero]));
    let [body, exit] = method.fork(Op::Branch(Cond::Lt), &[index, count], [0.99, 0.01]);
    method.block = body;
    let value = method.op(Op::Load(element(Kind::Long)), Long, &[address, index]);
    let next_sum = method.op(Op::Add, Long, &[sum, value]);
    let [rare, latch] = method.fork(Op::Branch(Cond::Eq), &[next_sum, zero], [0.001, 0.999]);
    method.block = rare;
    method.call(&[]);
    method.jump(latch);
    method.block = latch;
    let next_index = method.with_constant(Op::Add, index, 1);
    method.jump(header);
    method.graph.push_arg(index, next_index);
    method.graph.push_arg(sum, next_sum);
    method.block = exit;
    let code = method.check(
        &[sum],
        expect![[r#"
              shl rdi, 3
              xor eax, eax
              xor ebx, ebx
              jmp 0x2b
            0x20:
              add rbx, [rdi+rax*8+0x10]
              je 0x35
            0x27:
              add rax, 1
            0x2b:
              cmp rax, rsi
              jl 0x20
              mov rax, rbx
              leave
              ret
            0x35:
              mov [rbp-0x20], rax
              mov [rbp-0x28], rbx
              mov [rbp-0x10], rsi
              mov [rbp-0x18], rdi
              mov eax, 0
              call qword ptr [rax]
              mov rax, [rbp-0x20]
              mov rbx, [rbp-0x28]
              mov rsi, [rbp-0x10]
              mov rdi, [rbp-0x18]
              jmp 0x27
        "#]],
    );
    assert!(matches!(roots(&code, 0)[..], [Root { place: Place::Stack(_), is_address: true }]));
}

#[test]
fn allocation_keeps_references_in_registers_and_lists_every_copy() {
    let (mut method, [object]) = Method::new(CpuFeatures::SSE2, [Ref]);
    method.call(&[object]);
    method.op(Op::Store(field(Kind::Reference, 8)), Void, &[object, object]);
    let new = method.safepoint(Op::New(method.host.class_id("Box")), Ref, &[], &[object]);
    method.op(Op::Store(field(Kind::Reference, 8)), Void, &[new, object]);
    method.call(&[object]);
    let code = method.check(
        &[],
        expect![[r#"
              mov [rbp-0x10], edi
              mov eax, 0
              call qword ptr [rax]
              mov eax, [rbp-0x10]
              mov [rax*8+8], eax
              mov rbx, [r15+8]
              lea r8, [rbx+0x10]
              cmp r8, [r15+0x10]
              ja 0x54
              mov [r15+8], r8
              prefetchw [r8+0x8000]
              mov dword ptr [rbx], 0
              shr rbx, 3
            0x44:
              mov [rbx*8+8], eax
              mov eax, 0
              call qword ptr [rax]
              leave
              ret
            0x54:
              push 0
              call qword ptr [r15+0x60]
              pop rbx
              jmp 0x44
        "#]],
    );
    assert!(matches!(roots(&code, 2)[..], [Root { place: Place::Stack(-16), .. }, Root { place: Place::Gpr(_), .. }]));
}

#[test]
fn guards_in_one_state_share_a_stub() {
    let (mut method, [a, b, c]) = Method::new(CpuFeatures::SSE2, [Int, Int, Int]);
    for limit in [b, c] {
        method.safepoint(Op::Guard(Cond::Below, TrapReason::RangeCheck), Void, &[a, limit], &[a]);
    }
    assert_eq!(method.compile(&[]).safepoints.len(), 1);
}

#[test]
fn handler_finds_its_values_in_the_frame() {
    let (mut method, [value]) = Method::new(CpuFeatures::SSE2, [Long]);
    let call = method.call(&[]);
    method.graph[call].throws = Throws::Land;
    let [normal, landing] = method.fork(Op::Catch, &[], [0.999, 0.001]);
    method.block = landing;
    method.op(Op::Exception, Ref, &[]);
    method.op(Op::Return, Void, &[value]);
    method.block = normal;
    let zero = method.graph.long(0);
    let code = method.check(
        &[zero],
        expect![[r#"
              mov [rbp-0x10], rdi
              mov eax, 0
              call qword ptr [rax]
              xor eax, eax
              leave
              ret
              mov rax, [rbp-0x10]
              leave
              ret
        "#]],
    );
    let OnException::Land(offset) = code.safepoints[0].on_exception else { panic!("the call has a handler") };
    assert_eq!(dewar_x64::instructions(&code.bytes[offset as usize..]).next().unwrap().1, "mov rax, [rbp-0x10]");
}

#[test]
fn switch_tests_its_dominant_case_then_uses_a_table() {
    let (mut method, [key]) = Method::new(CpuFeatures::SSE2, [Int]);
    let cases = vec![(3, 1), (4, 2), (5, 1), (7, 2), (8, 1), (1000, 3)];
    let table = method.graph.switches.push(SwitchTable { cases });
    let [default, others @ ..] = method.fork(Op::Switch(table), &[key], [0.1, 0.1, 0.1, 0.7]);
    for (number, block) in (1..).zip(others) {
        let result = method.graph.int(number);
        method.graph.append(block, Op::Return, Void, &[result]);
    }
    method.block = default;
    method.check(
        &[key],
        expect![[r#"
              cmp edi, 0x3e8
              je 0x20
              lea eax, [rdi-3]
              cmp eax, 5
              ja 0x26
              lea rbx, [0x38]
              movsxd rax, [rbx+rax*4]
              add rbx, rax
              jmp rbx
            0x20:
              mov eax, 3
              ret
            0x26:
              mov eax, edi
              ret
              mov eax, 1
              ret
              mov eax, 2
              ret
        "#]],
    );
}

#[test]
fn field_store_marks_the_card_of_its_object() {
    let (mut method, [object]) = Method::new(CpuFeatures::SSE2, [Ref]);
    method.op(Op::Store(Access { card: Card::Object, ..field(Kind::Reference, 8) }), Void, &[object, object]);
    method.check(
        &[],
        expect![[r#"
          mov [rdi*8+8], edi
          shr edi, 6
          mov byte ptr [rdi+0x78000000], 1
          ret
    "#]],
    );
}

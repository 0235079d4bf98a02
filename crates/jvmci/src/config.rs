//! What this HotSpot's structures look like and where its functions are. Everything is found by name.

use dewar_classfile::Kind;
use dewar_host::abi::Leaf;
use dewar_host::{Abi, Barriers, Convention, HashField, ObjectLayout, RecordByte, RecordLayout, Stored, Word};
use dewar_x64::Gpr;

use crate::java::Java;
use crate::routines;

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $($part:literal)+,)*) => {
        /// Where a value has several names, it is their sum.
        pub struct Config { $($(#[$doc])* pub $name: $ty,)* }

        impl Config {
            pub fn read(java: &Java) -> Config {
                Config { $($name: (0 $(+ java.setting($part))+) as $ty,)* }
            }
        }
    };
}

settings! {
    // Threads
    tlab_top: i32 = "Thread::_tlab" "ThreadLocalAllocBuffer::_top",
    tlab_end: i32 = "Thread::_tlab" "ThreadLocalAllocBuffer::_end",
    poll_word: i32 = "Thread::_poll_data" "SafepointMechanism::ThreadData::_polling_word",
    poll_page: i32 = "Thread::_poll_data" "SafepointMechanism::ThreadData::_polling_page",
    entry_guard: i32 = "CompilerToVM::Data::thread_disarmed_guard_value_offset",
    last_java_sp: i32 = "JavaThread::_anchor" "JavaFrameAnchor::_last_Java_sp",
    last_java_pc: i32 = "JavaThread::_anchor" "JavaFrameAnchor::_last_Java_pc",
    pending_exception: i32 = "ThreadShadow::_pending_exception",
    exception: i32 = "JavaThread::_exception_oop",
    exception_pc: i32 = "JavaThread::_exception_pc",
    saved_exception_pc: i32 = "JavaThread::_saved_exception_pc",
    result: i32 = "JavaThread::_vm_result_oop",
    pending_deoptimization: i32 = "JavaThread::_pending_deoptimization",
    reserved_activation: i32 = "JavaThread::_stack_overflow_state._reserved_stack_activation",
    shadow_pages: u32 = "StackShadowPages",
    page_bytes: u32 = "CompilerToVM::Data::vm_page_size",

    // Locks
    lock_top: i32 = "JavaThread::_lock_stack" "LockStack::_top",
    lock_stack_end: i32 = "LockStack::_end_offset",
    owner_id: i32 = "JavaThread::_monitor_owner_id",
    unlocked_monitor: i32 = "JavaThread::_unlocked_inflated_monitor",
    unlocked: i32 = "markWord::unlocked_value",
    inflated: i32 = "markWord::monitor_value",
    monitor_owner: i32 = "ObjectMonitor::_owner",
    monitor_recursions: i32 = "ObjectMonitor::_recursions",
    monitor_entries: i32 = "ObjectMonitor::_entry_list",
    monitor_successor: i32 = "ObjectMonitor::_succ",

    // Classes
    check_offset: i32 = "Klass::_super_check_offset",
    secondaries: i32 = "Klass::_secondary_supers",
    secondary_bitmap: i32 = "Klass::_secondary_supers_bitmap",
    hash_slot: usize = "Klass::_hash_slot",
    list_length: i32 = "Array<Klass*>::_length",
    list_data: i32 = "Array<Klass*>::_data[0]",
    initializer: i32 = "InstanceKlass::_init_thread",
    slow_allocation: i64 = "Klass::_lh_instance_slow_path_bit",
    class_in_mirror: i32 = "java_lang_Class::_klass_offset",
    cached_class: i32 = "CompiledICData::_speculated_klass",

    // Collectors
    card_table: i64 = "CompilerToVM::Data::cardtable_start_address",
    card_shift: u8 = "CompilerToVM::Data::cardtable_shift",
    dirty_card: i32 = "CardTable::dirty_card",
    young_card: i32 = "G1CardTable::g1_young_gen",
    checks_cards: u8 = "+UseCondCardMark",
    region_shift: u8 = "G1HeapRegion::LogOfHRGrainBytes",
    is_marking: i32 = "G1ThreadLocalData::satb_mark_queue_active_offset",
    log_index: i32 = "G1ThreadLocalData::satb_mark_queue_index_offset",
    log_buffer: i32 = "G1ThreadLocalData::satb_mark_queue_buffer_offset",
    cards_index: i32 = "G1ThreadLocalData::dirty_card_queue_index_offset",
    cards_buffer: i32 = "G1ThreadLocalData::dirty_card_queue_buffer_offset",

    // Code
    keeps_frame_pointer: u8 = "+PreserveFramePointer",
    entry_barrier: i64 = "CompilerToVM::Data::nmethod_entry_barrier",
    cache_miss: i64 = "CompilerToVM::Data::SharedRuntime_ic_miss_stub",
    wrong_method: i64 = "CompilerToVM::Data::SharedRuntime_handle_wrong_method_stub",
    return_poll: i64 = "CompilerToVM::Data::SharedRuntime_polling_page_return_handler",
    unpack: i64 = "CompilerToVM::Data::SharedRuntime_deopt_blob_unpack",
    unpack_with_exception: i64 = "CompilerToVM::Data::SharedRuntime_deopt_blob_unpack_with_exception_in_tls",
    uncommon_trap: i64 = "CompilerToVM::Data::SharedRuntime_deopt_blob_uncommon_trap",
    guard_reserved_stack: i64 = "SharedRuntime::enable_stack_reserved_zone",
    throw_delayed_overflow: i64 = "CompilerToVM::Data::SharedRuntime_throw_delayed_StackOverflowError_entry",
    copy_references: i64 = "StubRoutines::_oop_arraycopy",

    // The marks by which JVMCI learns what an instruction is for
    mark_entry: i64 = "CodeInstaller::VERIFIED_ENTRY",
    mark_checked_entry: i64 = "CodeInstaller::UNVERIFIED_ENTRY",
    mark_osr_entry: i64 = "CodeInstaller::OSR_ENTRY",
    mark_frame_complete: i64 = "CodeInstaller::FRAME_COMPLETE",
    mark_entry_barrier: i64 = "CodeInstaller::ENTRY_BARRIER_PATCH",
    mark_exception_entry: i64 = "CodeInstaller::EXCEPTION_HANDLER_ENTRY",
    mark_deopt_entry: i64 = "CodeInstaller::DEOPT_HANDLER_ENTRY",
    mark_handle_deopt_entry: i64 = "CodeInstaller::DEOPT_MH_HANDLER_ENTRY",
    mark_static_call: i64 = "CodeInstaller::INVOKESTATIC",
    mark_direct_call: i64 = "CodeInstaller::INVOKESPECIAL",
    mark_cached_call: i64 = "CodeInstaller::INVOKEVIRTUAL",
    mark_poll: i64 = "CodeInstaller::POLL_FAR",
    mark_return_poll: i64 = "CodeInstaller::POLL_RETURN_FAR",
}

pub fn abi(java: &Java, config: &Config) -> Abi {
    use Gpr::*;
    let number = |name| java.setting(name) as i32;
    let byte = |field, constant| RecordByte { offset: number(field), bits: number(constant) as u8 };
    let handle = |name| Word { offset: number(name), stored: Stored::Handle };
    let (class, array_base) = (number("oopDesc::_metadata._klass"), number("CompilerToVM::Data::sizeof_arrayOopDesc"));
    Abi {
        objects: ObjectLayout {
            class,
            fields: class + 4,
            array_length: number("CompilerToVM::Data::arrayOopDesc_length_offset_in_bytes"),
            array_bases: [array_base; 2],
            hash: HashField {
                offset: number("oopDesc::_mark"),
                kind: Kind::Long,
                shift: number("markWord::hash_shift") as u8,
                mask: number("markWord::hash_mask"),
                displaced: config.inflated,
            },
            has_statics_in_mirror: true,
        },
        records: RecordLayout {
            base: java.setting("CompilerToVM::Data::Universe_narrow_klass_base") as u64,
            shift: number("CompilerToVM::Data::Universe_narrow_klass_shift") as u8,
            mirror: handle("Klass::_java_mirror"),
            component: Word { offset: number("ObjArrayKlass::_element_klass"), stored: Stored::Address },
            in_mirror: Stored::Address,
            covers_primitives: false,
            state: byte("InstanceKlass::_init_state", "InstanceKlass::fully_initialized"),
            secondary: number("Klass::_secondary_super_cache"),
            has_direct_display: false,
            finalizer_flag: byte("Klass::_misc_flags._flags", "KlassFlags::_misc_has_finalizer"),
        },
        calls: Convention {
            integer_arguments: [Rsi, Rdx, Rcx, R8, R9, Rdi],
            passes_addresses: true,
            links_by_bytecode: true,
            // `r12` is the heap's base, and so 0.
            reserved: if config.keeps_frame_pointer != 0 { &[R12, Rbp] } else { &[R12] },
            // A virtual thread's frames move, and HotSpot does not mend `rbp`.
            has_frame_pointer: false,
            scratch_words: 2,
            helpers_keep_registers: false,
            polls_at_entry: false,
            poll_needs_temp: true,
            after_osr: Some(routines::FREE_OSR_BUFFER),
        },
        barriers: Barriers { needs_temp: true, logs_references: number("+UseG1GC") != 0 },
        current_thread: handle("JavaThread::_vthread"),
        carrier_thread: handle("JavaThread::_threadObj"),
        scoped_value_cache: handle("JavaThread::_scopedValueCache"),
        leaves: &[
            Leaf::FloatRemainder,
            Leaf::DoubleRemainder,
            Leaf::CopyBytes,
            Leaf::CopyReferences,
            Leaf::Mismatch,
            Leaf::FindByte,
        ],
        null_guard_bytes: config.page_bytes,
        faults_reach_traps: true,
        embeds_objects: true,
        has_stand_ins: false,
        heeds_notices: true,
    }
}

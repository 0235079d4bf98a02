//! A seeded mutator makes the same changes to the heap and to a shadow graph, and compares the two.

use std::collections::HashMap;
use std::sync::LazyLock;

use dewar_heap::layout::*;
use dewar_heap::*;
use fastrand::Rng;

use crate::mock::*;

const ROOTS: usize = 48;

/// Instance classes, with the offsets of their references and the range of their other data.
static INSTANCES: LazyLock<Vec<(Class, Vec<u32>, usize)>> = LazyLock::new(|| {
    // The last two outgrow the bitmap, and span cards.
    let layouts: [(u32, &[u32]); 7] = [
        (8, &[]),
        (16, &[8, 12]),
        (24, &[8]),
        (48, &[8, 16, 20]),
        (264, &[12, 256, 260]),
        (272, &[8, 260, 264]),
        (3000, &[8, 264, 1200, 2900]),
    ];
    let data_start = |offsets: &[u32]| offsets.last().map_or(HEADER_SIZE, |&last| last as usize + REFERENCE_SIZE);
    layouts
        .map(|(size, offsets)| (Class::new(Shape::instance(size, offsets)), offsets.to_vec(), data_start(offsets)))
        .into()
});
static LONGS: LazyLock<Class> = LazyLock::new(|| Class::new(Shape::primitive_array(8)));

/// The shadow of the object whose tag is its index. Tag 0 is null.
struct Shadow {
    class: Class,
    /// Each reference's offset, and the tag of its target.
    edges: Vec<(usize, u32)>,
    /// These offsets are filled with the tag's low byte.
    data: std::ops::Range<usize>,
}

struct Mutator {
    vm: Vm,
    rng: Rng,
    shadows: Vec<Shadow>,
    root_tags: Vec<u32>,
    pinned: Vec<(ObjectRef, u32)>,
    strong: Vec<(Slot, u32)>,
    weak: Vec<(Slot, u32)>,
}

impl Mutator {
    fn new(seed: u64, options: HeapOptions) -> Self {
        let mut vm = Vm::with(options);
        vm.roots = vec![ObjectRef::NULL; ROOTS];
        let null = Shadow { class: *PAIR, edges: Vec::new(), data: 0..0 };
        let (pinned, strong, weak) = Default::default();
        Self { vm, rng: Rng::with_seed(seed), shadows: vec![null], root_tags: vec![0; ROOTS], pinned, strong, weak }
    }

    fn allocate(&mut self, pinned: bool) -> ObjectRef {
        let longest = if self.rng.u32(..100) == 0 && !pinned { 9000 } else { 40 };
        let length = self.rng.usize(..longest);
        let (class, offsets, data_start): (_, Vec<_>, _) = match self.rng.u32(..10) {
            0 => (*BYTES, Vec::new(), ARRAY_ELEMENTS_OFFSET),
            1 => (*LONGS, Vec::new(), WIDE_ARRAY_ELEMENTS_OFFSET),
            2 | 3 => (*OBJECTS, (0..length).map(|index| ARRAY_ELEMENTS_OFFSET + 4 * index).collect(), usize::MAX),
            _ => {
                let (class, offsets, data_start) = &INSTANCES[self.rng.usize(..INSTANCES.len())];
                (*class, offsets.iter().map(|&offset| offset as usize).collect(), *data_start)
            }
        };
        let object = if pinned { self.vm.new_pinned(class, length) } else { self.vm.try_new(class, length).unwrap() };
        let (tag, size) = (self.shadows.len() as u32, class.size(length));
        let body = if class.shape().is_array() { ARRAY_ELEMENTS_OFFSET } else { HEADER_SIZE };
        assert_eq!(bytes(object, body..size), vec![0; size - body], "a new object is not zeroed");
        let data = data_start.min(size)..size;
        bytes(object, data.clone()).fill(tag as u8);
        set_tag(object, tag);
        self.shadows.push(Shadow { class, edges: offsets.into_iter().map(|offset| (offset, 0)).collect(), data });
        object
    }

    /// Some reachable object, or null.
    fn pick(&mut self) -> ObjectRef {
        let mut object = match self.rng.u32(..10) {
            0 => self.rng.choice(&self.pinned).map(|&(object, _)| object),
            1 => self.rng.choice(&self.strong).map(|&(handle, _)| load(handle)),
            _ => self.rng.choice(&self.vm.roots).copied(),
        }
        .unwrap_or_default();
        for _ in 0..self.rng.u32(..8) {
            match self.rng.choice(&self.shadows[tag(object) as usize].edges) {
                Some(&(offset, target)) if target != 0 => object = load(object.slot(offset)),
                _ => break,
            }
        }
        object
    }

    fn link(&mut self, source: ObjectRef, target: ObjectRef) {
        let shadow = &mut self.shadows[tag(source) as usize];
        let Some(edge) = self.rng.choice(&mut shadow.edges) else { return };
        edge.1 = tag(target);
        if shadow.class != *OBJECTS && self.rng.bool() {
            put_field(source, edge.0, target);
        } else {
            store(source.slot(edge.0), target);
        }
    }

    fn step(&mut self) {
        match self.rng.u32(..1000) {
            0..2 => {
                let object = self.allocate(true);
                self.pinned.push((object, tag(object)));
            }
            2..30 => {
                let object = self.pick();
                self.strong.push((self.vm.heap.new_strong(object).unwrap(), tag(object)));
            }
            30..60 => {
                let object = self.pick();
                self.weak.push((self.vm.heap.new_weak(object).unwrap(), tag(object)));
            }
            60..80 if !self.strong.is_empty() && !self.weak.is_empty() => {
                let (strong, _) = self.strong.swap_remove(self.rng.usize(..self.strong.len()));
                let (weak, _) = self.weak.swap_remove(self.rng.usize(..self.weak.len()));
                // SAFETY: the model has just forgotten both.
                unsafe {
                    self.vm.heap.free_strong(strong);
                    self.vm.heap.free_weak(weak);
                }
            }
            80..300 => {
                let (source, target) = (self.pick(), self.pick());
                self.link(source, target);
            }
            choice => {
                let object = self.allocate(false);
                let (parent, child) = (self.pick(), self.pick());
                self.link(object, child);
                self.link(parent, object);
                if choice < 400 {
                    let index = self.rng.usize(..ROOTS);
                    (self.vm.roots[index], self.root_tags[index]) = (object, tag(object));
                }
            }
        }
    }

    /// Returns the bytes of the reachable movable objects. Right after a full collection, `exact` checks that only
    /// the handles to them remain.
    fn compare(&self, exact: bool) -> usize {
        let mut work: Vec<_> = self.vm.roots.iter().copied().zip(self.root_tags.iter().copied()).collect();
        work.extend(&self.pinned);
        work.extend(self.strong.iter().map(|&(handle, tag)| (load(handle), tag)));
        let (mut seen, mut live_bytes) = (HashMap::from([(0, ObjectRef::NULL)]), 0);
        while let Some((object, expected)) = work.pop() {
            assert_eq!(tag(object), expected);
            if let Some(earlier) = seen.insert(expected, object) {
                assert_eq!(earlier, object, "an object was duplicated");
                continue;
            }
            let shadow = &self.shadows[expected as usize];
            // SAFETY: the object is reachable.
            let (class, size) = unsafe { (object.class_word(), object.size()) };
            assert_eq!((class, size), (shadow.class.0, shadow.data.end));
            assert_eq!(bytes(object, shadow.data.clone()), vec![expected as u8; shadow.data.len()]);
            work.extend(shadow.edges.iter().map(|&(offset, target)| (load(object.slot(offset)), target)));
            live_bytes += if object.is_pinned() { 0 } else { size };
        }
        for &(handle, expected) in &self.weak {
            match seen.get(&expected) {
                Some(&object) => assert_eq!(load(handle), object),
                None => assert!(load(handle).is_null() || !exact && tag(load(handle)) == expected),
            }
        }
        live_bytes
    }
}

/// Runs twelve rounds for each seed, with `interlude` after each. `DEWAR_HEAP_SEEDS` asks for more seeds.
fn run(options: HeapOptions, interlude: fn(&mut Vm), check: fn(Statistics) -> bool) {
    for seed in 0..std::env::var("DEWAR_HEAP_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let mut mutator = Mutator::new(seed, HeapOptions { verify: true, ..options });
        for round in 1..=12 {
            (0..mutator.rng.u32(..5000)).for_each(|_| mutator.step());
            interlude(&mut mutator.vm);
            mutator.compare(false);
            if round % 6 == 0 {
                let outcome = mutator.vm.collect(Collection::Full);
                assert_eq!(outcome.used_after, mutator.compare(true));
            }
        }
        assert!(check(mutator.vm.heap.statistics()), "{:?}", mutator.vm.heap.statistics());
    }
}

#[test]
fn the_graph_survives_young_collections() {
    let options = HeapOptions { nursery_bytes: Some(128 << 10), ..HeapOptions::default() };
    run(options, |_| {}, |statistics| statistics.young_collections > 20);
}

#[test]
fn the_graph_survives_full_collections_that_leave_holes() {
    // Two of these arrays never fit at once, so each forces a routine full collection.
    let options = HeapOptions { max_bytes: 24 * MB, nursery_bytes: Some(64 << 10), ..HeapOptions::default() };
    run(options, |vm| assert!(vm.try_new(*BYTES, 12 * MB).is_some()), |statistics| statistics.full_collections >= 12);
}

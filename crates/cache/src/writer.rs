//! Writing: new packs, compaction of old ones, and the index that publishes them all at once.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{iter, mem};

use rustc_hash::FxHashMap;

use crate::folder::{FileKind, PATIENCE};
use crate::foundation::Record;
use crate::index::{self, PackInfo};
use crate::pack::{self, Slot};
use crate::snapshot::Snapshot;
use crate::{Cache, Key, eviction};

/// A pack takes no further entry once it is this long.
const FULL_PACK: usize = 16 << 20;
const _: () = assert!(FULL_PACK + pack::ALIGNMENT < index::MAX_OFFSET);
const MAX_ENTRY: usize = 128 << 20;
const SMALL_PACK: u64 = pack::HUGE_PAGE as u64;
/// Small packs are merged when one run uses more than this many.
const MAX_SMALL_PACKS_USED: usize = 3;
/// They are also merged when there are more than this many, whoever uses them.
const MAX_SMALL_PACKS: usize = 256;
/// How many programs' names an index lists.
const MAX_PROGRAMS: usize = 100;
const BRIEF_TIME: Duration = Duration::from_millis(200);

/// Collects entries, which all become visible when the write ends.
pub struct Writer<'a> {
    cache: &'a Cache,
    deadline: Option<Instant>,
    /// The packs from earlier writes come first. `open_pack` will be the next.
    packs: Vec<PackInfo>,
    inherited_packs: usize,
    slots: FxHashMap<u64, Slot>,
    open_pack: Vec<u8>,
    /// How many more bytes of entries fit under the cap.
    room: u64,
    entries_put: usize,
    failure: Option<io::Error>,
}

impl Cache {
    /// Saves what `fill` puts, after waiting for any other writer. `program` is a name for [`crate::status`] to show.
    pub fn write(&self, program: &str, fill: impl FnOnce(&mut Writer)) -> io::Result<()> {
        let lock = self.folder.begin_write(PATIENCE);
        let result = lock.and_then(|lock| self.write_locked(&lock, None, program, fill));
        result.inspect_err(|error| self.log(format_args!("not saved: {error}")))
    }

    /// Like [`Cache::write`] for a program that is kept waiting: it gives way to any other writer, and soon runs out
    /// of time.
    pub fn write_briefly(&self, program: &str, fill: impl FnOnce(&mut Writer)) {
        let (lock, deadline) = (self.folder.begin_write(Duration::ZERO), Instant::now() + BRIEF_TIME);
        if let Err(error) = lock.and_then(|lock| self.write_locked(&lock, Some(deadline), program, fill)) {
            self.log(format_args!("not saved: {error}"));
        }
    }

    pub(crate) fn write_locked(
        &self,
        lock: &File,
        deadline: Option<Instant>,
        program: &str,
        fill: impl FnOnce(&mut Writer),
    ) -> io::Result<()> {
        let base = self.refresh();
        // This may hash a large file, so it must not be left until time is short.
        let foundation = self.foundation.record(base.map(|base| base.index.foundation()))?;
        let mut writer = Writer::new(self, base, deadline);
        // What a killed writer left may be what fills the disk.
        eviction::remove_leftovers(self, &writer.packs)?;
        fill(&mut writer);

        let inherited = writer.packs[..writer.inherited_packs].to_vec();
        let result = writer.publish(lock, base, foundation, program);
        self.folder.check_lock(lock)?;
        eviction::remove_leftovers(self, result.as_ref().unwrap_or(&inherited))?;
        self.folder.share_all(self.identity)?;
        self.refresh();
        result.map(drop)
    }
}

impl<'a> Writer<'a> {
    fn new(cache: &'a Cache, base: Option<&Snapshot>, deadline: Option<Instant>) -> Writer<'a> {
        let mut writer = Writer {
            cache,
            deadline,
            packs: base.iter().flat_map(|base| base.index.packs()).collect(),
            inherited_packs: 0,
            slots: base.iter().flat_map(|base| base.index.slots()).map(|slot| (slot.tag, slot)).collect(),
            open_pack: Vec::new(),
            room: cache.max_bytes.saturating_sub(index::estimate_len(0)),
            entries_put: 0,
            failure: None,
        };
        // A damaged slot may point anywhere.
        let is_inside = |slot: &Slot, pack: &PackInfo| (slot.offset + slot.len) as u64 <= pack.len;
        writer.slots.retain(|_, slot| writer.packs.get(slot.pack).is_some_and(|pack| is_inside(slot, pack)));
        if let Some(base) = base.filter(|_| cache.has_seen_damage.load(Ordering::Relaxed)) {
            writer.slots.retain(|_, slot| !base.is_damaged(*slot));
        }
        writer.retain_packs(|pack| cache.folder.inspect(cache.file_name(FileKind::Pack(pack.id))).is_ok());
        writer.inherited_packs = writer.packs.len();
        writer
    }

    /// Adds an entry after the last, in place of any with the same key. One that would pass the cap is left out.
    pub fn put(&mut self, key: Key, bytes: &[u8]) {
        const INDEX_BYTES: u64 = 32;
        match self.room.checked_sub(pack::footprint(bytes.len()) + INDEX_BYTES) {
            Some(room) if bytes.len() <= MAX_ENTRY => {
                self.room = room;
                self.entries_put += 1;
                self.append(key.tag(), key.rest(), bytes);
            }
            _ => self.cache.log(format_args!("no room for entry {key:?}")),
        }
    }

    /// Whether to stop making entries, because time is short or the write has failed.
    pub fn is_out_of_time(&self) -> bool {
        self.failure.is_some() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn append(&mut self, tag: u64, rest: u64, bytes: &[u8]) {
        let offset = pack::append(&mut self.open_pack, tag, rest, bytes);
        self.slots.insert(tag, Slot { tag, pack: self.packs.len(), offset, len: bytes.len() });
        // Eviction goes by whole packs, so a small cache needs small ones.
        if self.open_pack.len() >= FULL_PACK.min(self.cache.max_bytes as usize / 8) {
            self.close_pack();
        }
    }

    fn close_pack(&mut self) {
        if self.open_pack.is_empty() {
            return;
        }
        let id = RandomState::new().hash_one((std::process::id(), Instant::now()));
        if self.failure.is_none() {
            let file = self.cache.folder.create(self.cache.file_name(FileKind::Pack(id)));
            self.failure = file.and_then(|mut file| file.write_all(&self.open_pack)).err();
        }
        self.packs.push(PackInfo { id, len: self.open_pack.len() as u64 });
        self.open_pack.clear();
    }

    /// Forgets the other packs and their entries. No pack may be open.
    fn retain_packs(&mut self, mut keep: impl FnMut(&PackInfo) -> bool) {
        let mut positions = Vec::with_capacity(self.packs.len());
        for pack in mem::take(&mut self.packs) {
            positions.push(keep(&pack).then(|| {
                self.packs.push(pack);
                self.packs.len() - 1
            }));
        }
        self.slots.retain(|_, slot| positions[slot.pack].map(|at| slot.pack = at).is_some());
    }

    /// The positions of the packs that are mostly dead, or small and too many.
    fn packs_to_rewrite(&self, base: Option<&Snapshot>) -> Vec<usize> {
        let mut live = vec![0; self.packs.len()];
        for slot in self.slots.values() {
            live[slot.pack] += pack::footprint(slot.len);
        }
        let is_small = |at: usize| live[at] < SMALL_PACK.min(self.cache.max_bytes / 16);
        let is_used =
            |at: usize| at >= self.inherited_packs || base.is_some_and(|base| base.mapped(self.packs[at].id).is_some());
        let all = 0..self.packs.len();
        let merge_all = all.clone().filter(|&at| is_small(at)).count() > MAX_SMALL_PACKS;
        let merge_used = all.clone().filter(|&at| is_small(at) && is_used(at)).count() > MAX_SMALL_PACKS_USED;
        all.filter(|&at| live[at] < self.packs[at].len / 2 || is_small(at) && (merge_all || merge_used && is_used(at)))
            .collect()
    }

    /// Copies the sound entries of some packs, in their order, to new ones.
    fn compact(&mut self, base: Option<&Snapshot>) {
        let mut entries: FxHashMap<usize, Vec<Slot>> = FxHashMap::default();
        for slot in self.slots.values() {
            entries.entry(slot.pack).or_default().push(*slot);
        }
        let mut emptied = Vec::new();
        for at in self.packs_to_rewrite(base) {
            let id = self.packs[at].id;
            let mut slots = entries.remove(&at).unwrap_or_default();
            let mut bytes = Vec::new();
            if !slots.is_empty() {
                let file = self.cache.folder.inspect(self.cache.file_name(FileKind::Pack(id)));
                if self.is_out_of_time() || file.and_then(|(mut file, _)| file.read_to_end(&mut bytes)).is_err() {
                    continue;
                }
            }
            slots.sort_unstable_by_key(|slot| slot.offset);
            for slot in slots {
                if let Some((rest, entry)) = pack::read(&bytes, slot) {
                    self.append(slot.tag, rest, entry);
                }
            }
            emptied.push(id);
        }
        self.close_pack();
        self.retain_packs(|pack| !emptied.contains(&pack.id));
    }

    /// Gives the packs that the index now names.
    fn publish(
        mut self,
        lock: &File,
        base: Option<&Snapshot>,
        foundation: Record,
        program: &str,
    ) -> io::Result<Vec<PackInfo>> {
        let cache = self.cache;
        if self.entries_put == 0 && !cache.needs_write() {
            return Ok(self.packs);
        }
        cache.has_seen_damage.store(false, Ordering::Relaxed);
        self.close_pack();
        self.compact(base);
        self.failure.take().map_or(Ok(()), Err)?;
        cache.foundation.check_unchanged()?;
        cache.folder.check_lock(lock)?;
        let evicted = eviction::make_room(cache, &self.packs, index::estimate_len(self.slots.len()))?;
        self.retain_packs(|pack| !evicted.contains(&pack.id));

        let program = program.replace(char::is_control, "?");
        let others = base.iter().flat_map(|base| base.index.programs()).filter(|&other| other != program);
        let programs: Vec<_> = iter::once(&*program).chain(others).take(MAX_PROGRAMS).collect();
        let draft = cache.file_name(FileKind::Draft);
        let index = index::encode(foundation, &self.packs, &programs, self.slots.values().copied());
        cache.folder.create(draft)?.write_all(&index)?;
        // There is no sync: what a power cut loses shows as damage.
        fs::rename(cache.folder.path_of(draft), cache.folder.path_of(cache.file_name(FileKind::Index)))?;
        let (put, all, packs) = (self.entries_put, self.slots.len(), self.packs.len());
        cache.log(format_args!("saved {put} entries, making {all} in {packs} packs"));
        Ok(self.packs)
    }
}

//! Each `Place::open` stands for a new run.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use dewar_cache::{Cache, DEFAULT_MAX_BYTES, Key, Options, clear, status};

struct Place {
    root: tempfile::TempDir,
    foundation: tempfile::NamedTempFile,
    identity: Key,
    max_bytes: u64,
    shared: bool,
}

fn window(len: usize) -> Range<usize> {
    static NEXT: AtomicUsize = AtomicUsize::new(0x100_0000_0000);
    let start = NEXT.fetch_add(1 << 28, Ordering::Relaxed);
    start..start + len
}

/// Bytes that depend on the number.
fn value(number: u128, len: usize) -> Vec<u8> {
    Key::of(&number.to_le_bytes()).to_bytes().repeat(len.div_ceil(16))[..len].to_vec()
}

impl Place {
    fn new() -> Place {
        Place {
            root: tempfile::tempdir().unwrap(),
            foundation: tempfile::NamedTempFile::new().unwrap(),
            identity: Key(1),
            max_bytes: DEFAULT_MAX_BYTES,
            shared: false,
        }
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("caches/dewar")
    }

    fn open_in(&self, window: Range<usize>) -> Option<Cache> {
        let Place { identity, max_bytes, shared, .. } = *self;
        let foundation = self.foundation.path().into();
        Cache::open(Options {
            directory: Some(self.folder()),
            identity,
            foundation,
            window,
            max_bytes,
            shared,
            log: false,
        })
    }

    fn try_open(&self) -> Option<Cache> {
        self.open_in(window(1 << 28))
    }

    fn open(&self) -> Cache {
        self.try_open().unwrap()
    }

    fn save(&self, numbers: Range<u128>, len: usize) {
        save(&self.open(), numbers, len);
    }

    fn hits(&self, numbers: Range<u128>, len: usize) -> usize {
        hits(&self.open(), numbers, len)
    }

    fn files(&self, suffix: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|file| file.unwrap().path());
        paths.filter(|path| path.to_str().unwrap().ends_with(suffix)).collect()
    }

    fn bytes(&self) -> u64 {
        self.files("").iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    fn let_a_day_pass(&self) {
        for path in self.files("") {
            let file = File::open(path).unwrap();
            file.set_modified(file.metadata().unwrap().modified().unwrap() - Duration::from_secs(86_400)).unwrap();
        }
    }
}

fn save(cache: &Cache, numbers: Range<u128>, len: usize) {
    cache.write("Main", |writer| numbers.for_each(|number| writer.put(Key(number), &value(number, len)))).unwrap();
}

/// How many of the entries are found. Each must be right.
fn hits(cache: &Cache, numbers: Range<u128>, len: usize) -> usize {
    numbers.filter_map(|number| cache.get(Key(number)).map(|bytes| assert!(bytes == value(number, len)))).count()
}

fn set_mode(path: impl AsRef<std::path::Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn derived_keys_depend_on_each_part_and_on_the_boundaries() {
    let key = Key::of(b"a");
    let keys = [key, key.with(b""), key.with(b"b"), Key::of(b"ab"), Key::of(b"b").with(b"a"), key.with(b"b").with(b"")];
    assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
}

#[test]
fn nothing_is_created_until_a_write() {
    let place = Place::new();
    let cache = place.open();
    assert!(cache.can_write());
    assert_eq!(cache.get(Key(0)), None);
    assert_eq!(fs::read_dir(&place.root).unwrap().count(), 0);
}

#[test]
fn entries_are_aligned_in_the_window_and_can_be_run() {
    const RETURN_42: [u8; 6] = [0xb8, 42, 0, 0, 0, 0xc3];
    let place = Place::new();
    let entries = [(Key(1), &b"odd"[..]), (Key(1 << 64), &[]), (Key(2), &RETURN_42)];
    place.open().write("Main", |writer| entries.iter().for_each(|(key, bytes)| writer.put(*key, bytes))).unwrap();
    let window = window(1 << 20);
    let cache = place.open_in(window.clone()).unwrap();
    for (key, bytes) in entries {
        let found = cache.get(key).unwrap();
        assert_eq!((found, found.as_ptr().addr() % 64), (bytes, 0));
        assert!(window.contains(&found.as_ptr().addr()));
    }
    // SAFETY: the bytes are a whole function.
    let function: extern "C" fn() -> i32 = unsafe { std::mem::transmute(cache.get(Key(2)).unwrap().as_ptr()) };
    assert_eq!(function(), 42);
}

#[test]
fn a_full_window_only_causes_misses() {
    let place = Place::new();
    place.save(0..10, 100_000);
    assert_eq!(hits(&place.open_in(window(1 << 16)).unwrap(), 0..10, 100_000), 0);
}

#[test]
fn identities_share_nothing() {
    let mut place = Place::new();
    place.save(0..5, 10);
    place.identity = Key(2);
    assert_eq!(place.hits(0..5, 10), 0);
}

#[test]
fn entries_last_as_long_as_the_foundations_bytes() {
    let place = Place::new();
    let rewrite = |bytes| {
        // File times move in ticks.
        thread::sleep(Duration::from_millis(20));
        fs::write(&place.foundation, bytes).unwrap();
        place.foundation.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    };
    rewrite("one");
    place.save(0..5, 10);

    rewrite("one");
    let cache = place.open();
    assert_eq!((hits(&cache, 0..5, 10), cache.needs_write()), (5, true));
    cache.write("Main", |_| {}).unwrap();
    let cache = place.open();
    assert_eq!((hits(&cache, 0..5, 10), cache.needs_write()), (5, false));

    rewrite("two");
    assert!(cache.write("Main", |writer| writer.put(Key(5), b"stale")).is_err());
    assert_eq!(place.hits(0..6, 10), 0);
    place.save(6..7, 10);
    assert_eq!(place.hits(0..7, 10), 1);
}

#[test]
fn random_writes_act_like_a_map_and_leave_little_waste() {
    let (place, mut random) = (Place::new(), fastrand::Rng::with_seed(1));
    let mut model = std::collections::HashMap::new();
    for _ in 0..60 {
        let cache = place.open();
        assert!((0..300).all(|number| cache.get(Key(number)) == model.get(&number).map(Vec::as_slice)));
        let fill = |writer: &mut dewar_cache::Writer| {
            for _ in 0..random.usize(1..150) {
                let (number, bytes) = (random.u128(0..300), value(random.u128(..), random.usize(0..2000)));
                writer.put(Key(number), &bytes);
                model.insert(number, bytes);
            }
        };
        cache.write("Main", fill).unwrap();
        assert!(place.files(".pack").len() <= 4 && place.bytes() < 800_000);
    }
}

#[test]
fn merging_keeps_the_order_of_entries() {
    let place = Place::new();
    for round in 0..4 {
        let cache = place.open();
        assert_eq!(hits(&cache, 0..40, 100), round as usize * 10);
        save(&cache, round * 10..round * 10 + 10, 100);
    }
    assert_eq!(place.files(".pack").len(), 1);
    let cache = place.open();
    assert!((0..40).map(|number| cache.get(Key(number)).unwrap().as_ptr()).is_sorted());
}

#[test]
fn a_reader_follows_entries_whose_pack_was_rewritten() {
    let place = Place::new();
    place.save(0..100, 100);
    let (reader, pack) = (place.open(), place.files(".pack").remove(0));
    place.save(0..90, 100);
    assert!(!pack.exists());
    assert_eq!(hits(&reader, 90..100, 100), 10);
}

#[test]
fn damage_anywhere_causes_only_misses_and_is_repaired() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut misses = 0;
    for round in 0..300 {
        let place = Place::new();
        place.save(0..8, 70);
        let file = place.files(if round % 2 == 0 { ".index" } else { ".pack" }).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        let at = random.usize(0..bytes.len());
        match round % 10 {
            0 | 1 => bytes.truncate(at),
            2 | 3 => bytes.clear(),
            4 | 5 => random.fill(&mut bytes[at..]),
            _ => bytes[at] ^= 1 << random.u8(0..8),
        }
        fs::write(&file, bytes).unwrap();
        let cache = place.open();
        let lost: Vec<_> = (0..8).filter(|&number| hits(&cache, number..number + 1, 70) == 0).collect();
        cache.write("Main", |writer| lost.iter().for_each(|&n| writer.put(Key(n), &value(n, 70)))).unwrap();
        assert_eq!(place.hits(0..8, 70), 8, "round {round}");
        misses += lost.len();
    }
    assert!(misses > 500);
}

#[test]
fn a_damaged_entry_is_dropped_even_if_nobody_replaces_it() {
    let place = Place::new();
    place.save(0..8, 70);
    let pack = place.files(".pack").remove(0);
    let bytes = fs::read(&pack).unwrap();
    fs::write(pack, &bytes[..bytes.len() - 1]).unwrap();
    for is_first in [true, false] {
        let cache = place.open();
        assert_eq!((hits(&cache, 0..8, 70), cache.needs_write()), (7, is_first));
        cache.write("Main", |_| {}).unwrap();
    }
}

#[test]
fn what_a_killed_writer_left_is_removed() {
    let place = Place::new();
    place.save(0..5, 10);
    let index = place.files(".index").remove(0);
    let leftovers = ["draft", "0123456789abcdef.pack"].map(|suffix| index.with_extension(suffix));
    leftovers.iter().for_each(|file| fs::write(file, "half").unwrap());
    place.save(5..10, 10);
    assert_eq!(place.hits(0..10, 10), 10);
    assert!(!leftovers.iter().any(|file| file.exists()));
}

#[test]
fn writers_at_once_lose_nothing() {
    let place = &Place::new();
    thread::scope(|scope| {
        for start in 0..16 {
            scope.spawn(move || {
                let cache = place.open();
                hits(&cache, 0..160, 500);
                save(&cache, start * 10..start * 10 + 10, 500);
            });
        }
    });
    assert_eq!(place.hits(0..160, 500), 160);
}

#[test]
fn the_least_recently_used_goes_first_whatever_its_identity() {
    let mut place = Place::new();
    place.max_bytes = 1 << 20;
    for identity in 1..=3 {
        place.identity = Key(identity);
        place.save(0..3, 100_000);
        place.let_a_day_pass();
    }
    let mut hits_of = |identity, save| {
        place.identity = Key(identity);
        place.save(0..save, 100_000);
        (place.hits(0..3, 100_000), place.bytes() <= 1 << 20)
    };
    assert_eq!(hits_of(1, 0), (3, true));
    assert_eq!(hits_of(4, 3), (3, true));
    assert_eq!([hits_of(1, 0).0, hits_of(3, 0).0], [3, 3]);
    assert!(hits_of(2, 0).0 < 3);
}

#[test]
fn one_large_write_stays_under_the_cap() {
    let mut place = Place::new();
    place.max_bytes = 1 << 20;
    place.save(0..3000, 1000);
    assert!(place.bytes() <= 1 << 20);
    assert_eq!(place.hits(0..900, 1000), 900);
}

#[test]
fn files_are_private_unless_shared() {
    let mut place = Place::new();
    let modes = |place: &Place| {
        let mut modes: Vec<_> = [place.folder()]
            .iter()
            .chain(&place.files(""))
            .map(|path| path.metadata().unwrap().mode() & 0o777)
            .collect();
        modes.dedup();
        modes
    };
    place.save(0..1, 10);
    assert_eq!(modes(&place), [0o700, 0o600]);
    place.shared = true;
    place.save(1..2, 10);
    assert_eq!(modes(&place), [0o755, 0o644]);
}

#[test]
fn what_another_user_could_write_is_ignored() {
    let place = Place::new();
    place.save(0..1, 10);
    for mode in [0o770, 0o707, 0o1777] {
        set_mode(place.folder(), mode);
        assert!(place.try_open().is_none());
    }
    set_mode(place.folder(), 0o700);
    for file in place.files("") {
        set_mode(&file, 0o666);
        assert_eq!(place.hits(0..1, 10), 0);
        set_mode(&file, 0o600);
    }
    assert_eq!(place.hits(0..1, 10), 1);
    // Only root can give a folder away.
    if chown(place.folder(), Some(54_321), None).is_ok() {
        assert!(place.try_open().is_none());
    }
}

#[test]
fn a_read_only_cache_is_read_and_left_alone() {
    let place = Place::new();
    place.save(0..1, 10);
    set_mode(place.folder(), 0o500);
    let cache = place.open();
    assert_eq!((hits(&cache, 0..1, 10), cache.can_write()), (1, false));
    assert!(cache.write("Main", |_| unreachable!()).is_err());
    set_mode(place.folder(), 0o700);
}

#[test]
fn a_deleted_cache_stays_deleted() {
    let place = Place::new();
    let cache = place.open();
    let deleted_meanwhile = cache.write("Main", |writer| {
        writer.put(Key(1), b"one");
        fs::remove_dir_all(place.folder()).unwrap();
    });
    assert!(deleted_meanwhile.is_err() && cache.write("Main", |_| unreachable!()).is_err());
    assert!(!place.folder().exists());
}

#[test]
fn a_reliable_stamp_follows_a_files_bytes() {
    let place = Place::new();
    let path = place.root.path().join("app.jar");
    let write = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    };
    let stamp = || dewar_cache::reliable_stamp(&File::open(&path).unwrap());
    let [first, second] = [b"one", b"two"].map(|bytes| {
        write(bytes);
        assert_eq!(stamp(), None, "a change in the same tick could go unseen");
        thread::sleep(Duration::from_millis(600));
        assert_eq!(stamp(), stamp());
        stamp()
    });
    // Some file systems give no reliable stamp.
    assert!(first.is_none() || first != second);
}

#[test]
fn status_lists_programs_and_clear_spares_other_files() {
    let place = Place::new();
    assert!(status(Some(place.folder())).unwrap().sections.is_empty());
    for (number, program) in ["a.jar", "b\nc", "a.jar"].into_iter().enumerate() {
        place.open().write(program, |writer| writer.put(Key(number as u128), b"x")).unwrap();
    }
    let (bytes, report) = (place.bytes(), status(Some(place.folder())).unwrap());
    assert_eq!((report.bytes, report.sections[0].entries), (bytes, 3));
    assert_eq!(report.sections[0].programs, ["a.jar", "b?c"]);

    ["notes.txt", "abc.index", "abc.1.pack"].iter().for_each(|name| fs::write(place.folder().join(name), "").unwrap());
    assert_eq!(clear(Some(place.folder())).unwrap().1, bytes);
    assert_eq!(place.files("").len(), 3);
}

#[test]
fn the_background_writer_is_alone_idle_and_holds_nothing() {
    let place = Place::new();
    let cache = place.open();
    let (mut pipe, pipe_end) = io::pipe().unwrap();
    let go = place.root.path().join("go");
    let started = cache.write_after_exit("Main", |writer| {
        while !go.exists() && !writer.is_out_of_time() {
            thread::sleep(Duration::from_millis(2));
        }
        // SAFETY: the calls take no pointers.
        let (leads_session, policy) = unsafe { (libc::getsid(0) == libc::getpid(), libc::sched_getscheduler(0)) };
        let over_budget = std::hint::black_box(Vec::<u8>::new()).try_reserve(600 << 20).is_ok();
        let folder = std::env::current_dir().unwrap();
        let seen = format!("{leads_session} {} {over_budget} {}", policy == libc::SCHED_IDLE, folder.display());
        writer.put(Key(1), seen.as_bytes());
    });
    assert!(started);
    drop(pipe_end);
    assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
    assert!(!cache.write_after_exit("Main", |_| {}));
    fs::write(go, "").unwrap();
    cache.write("Main", |_| {}).unwrap();
    assert_eq!(cache.get(Key(1)), Some(&b"true true false /"[..]));
}

#[test]
fn clearing_spares_folders_that_only_look_unpacked() {
    let cache = tempfile::tempdir().unwrap();
    let ours = format!("unpacked-{:?}", Key(7));
    let names = [format!("{ours}.123"), format!("{ours}.saved"), "unpacked-photos".into(), "unpacked-1".into(), ours];
    let folders = names.map(|name| cache.path().join(name));
    folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
    dewar_cache::clear(Some(cache.path().into())).unwrap();
    assert_eq!(folders.map(|folder| folder.exists()), [false, true, true, true, false]);
}

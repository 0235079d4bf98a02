//! What the options have said so far, and the readers for their values.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use dewar_heap::layout::{MAX_HEAP_BYTES, MIN_HEAP_BYTES};
use dewar_jdk::config::{Action, Config, LaunchMode, Stream};
use rustc_hash::FxHashMap;

use crate::arguments::split_once;
use crate::cache;
use crate::error::{Refusal, text};

pub(crate) type Outcome<T = ()> = Result<T, Refusal>;

#[derive(Debug, Default)]
pub struct Settings {
    pub request: Request,
    /// Its properties are the command line's alone, and may repeat, until `configure` completes it.
    pub(crate) config: Config,
    /// Set by `-jar` and `--source`, which say how to take the first argument that is not an option.
    pub(crate) jar: bool,
    pub(crate) source: bool,
    /// No more options are read: the rest belongs to the program.
    pub(crate) finished: bool,
    pub(crate) disable_argument_files: bool,
    /// The options came from `JNI_CreateJavaVM`.
    pub(crate) is_embedded: bool,
    pub(crate) ignore_unknown_flags: bool,
    pub(crate) first_unknown_flag: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// By the prefix of a numbered property.
    pub(crate) next_index: FxHashMap<&'static str, usize>,
}

/// What the launcher is to do. Only `Boot` starts a VM.
#[derive(Debug, Default, PartialEq)]
pub enum Request {
    #[default]
    Nothing,
    Help(Stream),
    FullVersion(Stream),
    JdkHome,
    MakeHome(PathBuf),
    Cache(cache::Command),
    Boot,
}

/// Properties that carry the module options to the JDK, and so cannot be set with `-D`.
const MODULE_PROPERTIES: [&str; 10] = [
    "addexports",
    "addmods",
    "addopens",
    "addreads",
    "enable.native.access",
    "illegal.native.access",
    "limitmods",
    "patch",
    "path",
    "upgrade.path",
];

const KILOBYTE: usize = 1 << 10;
const GIGABYTE: usize = 1 << 30;

/// A size up to this is seldom a measure of need: it is the most at which HotSpot keeps 32-bit references.
const CUSTOMARY_MAX_HEAP: usize = 32 * GIGABYTE;

impl Settings {
    pub(crate) fn finish(&mut self, request: Request) -> Outcome {
        self.request = request;
        self.finished = true;
        Ok(())
    }

    /// Asks for an action that takes the place of running a program.
    pub(crate) fn act(&mut self, action: Action) -> Outcome {
        self.request = Request::Boot;
        self.config.action = action;
        Ok(())
    }

    pub(crate) fn run(&mut self, mode: LaunchMode, what: &[u8]) -> Outcome {
        if self.request == Request::Nothing {
            self.config.action = Action::Run { mode, what: OsStr::from_bytes(what).into() };
        }
        self.finish(Request::Boot)
    }

    pub(crate) fn run_module(&mut self, what: &[u8]) -> Outcome {
        self.property("jdk.module.main", split_once(what, b'/').map_or(what, |(module, _)| module))?;
        self.run(LaunchMode::Module, what)
    }

    pub(crate) fn version(&mut self, stream: Stream) -> Outcome {
        self.config.show_version = Some(stream);
        self.config.action = Action::Exit;
        self.finish(Request::Boot)
    }

    /// For a request that the program can run without.
    pub(crate) fn go_without(&mut self, feature: &str) -> Outcome {
        let warning = format!("Warning: Dewar does not support {feature} yet, and goes on without");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        Ok(())
    }

    pub(crate) fn property(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Outcome {
        self.config.properties.push((key.into(), value.into()));
        Ok(())
    }

    /// Sets `prefix.0`, then `prefix.1` and so on.
    pub(crate) fn numbered_property(&mut self, prefix: &'static str, value: &[u8]) -> Outcome {
        let index = self.next_index.entry(prefix).or_default();
        let key = format!("{prefix}.{index}");
        *index += 1;
        self.property(key, value)
    }

    pub(crate) fn define(&mut self, definition: &[u8]) -> Outcome {
        let (key, value) = split_once(definition, b'=').unwrap_or((definition, b""));
        let reserved = key.strip_prefix(b"jdk.module.").is_some_and(|name| {
            let mut endings = MODULE_PROPERTIES.iter().filter_map(|stem| name.strip_prefix(stem.as_bytes()));
            endings.any(|ending| matches!(ending, [] | [b'.', ..]))
        });
        if reserved {
            self.warnings.push(format!("Warning: ignoring -D{}, which is reserved for the module options", text(key)));
            return Ok(());
        }
        self.property(key, value)
    }

    pub(crate) fn patch_module(&mut self, patch: &[u8]) -> Outcome {
        let (module, list) = split_once(patch, b'=').ok_or(Refusal::Expected("<module>=<paths>"))?;
        self.config.patch_modules.push((module.to_vec(), paths(list).collect()));
        self.numbered_property("jdk.module.patch", patch)
    }

    pub(crate) fn java_agent(&mut self, agent: &[u8]) -> Outcome {
        self.config.agents.push(agent.to_vec());
        self.numbered_property("jdk.module.addmods", b"java.instrument")
    }

    /// `scope` is empty, a class, or a package followed by `...`.
    pub(crate) fn assertions(&mut self, scope: &[u8], enabled: bool) -> Outcome {
        let assertions = &mut self.config.assertions;
        let scope = text(scope).replace('/', ".");
        match scope.strip_suffix("...") {
            Some(package) => assertions.packages.push((package.to_owned(), enabled)),
            None if scope.is_empty() => assertions.user_default = enabled,
            None => assertions.classes.push((scope, enabled)),
        }
        Ok(())
    }

    pub(crate) fn max_heap(&mut self, value: &[u8]) -> Outcome {
        match size(value)? {
            ..MIN_HEAP_BYTES => Err(Refusal::Expected("a maximum heap size of at least 2m")),
            bytes => set(&mut self.config.max_heap, Some(bytes)),
        }
    }

    pub(crate) fn initial_heap(&mut self, value: &[u8]) -> Outcome {
        set(&mut self.config.initial_heap, Some(size(value)?).filter(|&bytes| bytes != 0))
    }

    /// A maximum is only a ceiling, so a program that asks for more than Dewar has still starts.
    pub(crate) fn fit_heap(&mut self) {
        let Config { initial_heap, max_heap, .. } = &mut self.config;
        if (*max_heap).max(*initial_heap) > Some(CUSTOMARY_MAX_HEAP) {
            let most = MAX_HEAP_BYTES.div_ceil(GIGABYTE);
            self.warnings
                .push(format!("Warning: Dewar's heap is at most {most} GB, and the program goes on with that"));
        }
        for bytes in initial_heap.iter_mut().chain(max_heap) {
            *bytes = MAX_HEAP_BYTES.min(*bytes);
        }
    }

    pub(crate) fn stack_size(&mut self, bytes: usize) -> Outcome {
        match bytes.div_ceil(KILOBYTE) {
            0 => set(&mut self.config.stack_size, None),
            136.. if bytes <= GIGABYTE => set(&mut self.config.stack_size, Some(bytes)),
            _ => Err(Refusal::Expected("a thread stack size from 136k to 1g")),
        }
    }
}

pub(crate) fn set<T>(place: &mut T, value: T) -> Outcome {
    *place = value;
    Ok(())
}

pub(crate) fn number<T: FromStr>(value: &[u8]) -> Outcome<T> {
    text(value).parse().map_err(|_| Refusal::Expected("a number"))
}

/// A count of bytes, in decimal or after `0x`, with an optional unit.
pub(crate) fn size(value: &[u8]) -> Outcome<usize> {
    let unit = value.last().and_then(|last| b"kmgt".iter().position(|unit| unit.eq_ignore_ascii_case(last)));
    let (digits, scale) = match unit {
        Some(index) => (&value[..value.len() - 1], KILOBYTE << (10 * index)),
        None => (value, 1),
    };
    let (digits, radix) = digits.strip_prefix(b"0x").map_or((digits, 10), |digits| (digits, 16));
    let bytes = usize::from_str_radix(&text(digits), radix).ok().and_then(|count| count.checked_mul(scale));
    bytes.ok_or(Refusal::Expected("a size such as 512m or 2g"))
}

/// The entries of a list separated by colons.
pub(crate) fn paths(list: &[u8]) -> impl Iterator<Item = PathBuf> {
    list.split(|&byte| byte == b':').filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit_in_either_case() {
        let sizes = ["7", "2k", "3M", "4g", "1T", "0x1fk"].map(|value| size(value.as_bytes()).unwrap());
        assert_eq!(sizes, [7, 2 << 10, 3 << 20, 4 << 30, 1 << 40, 31 << 10]);
    }

    #[test]
    fn malformed_and_overflowing_sizes_are_refused() {
        for value in ["", "m", "1q", "1.5g", "-1", "1gb", "99999999999999t"] {
            assert!(size(value.as_bytes()).is_err(), "{value}");
        }
    }
}

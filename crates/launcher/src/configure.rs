//! Completes the VM's configuration with what follows from the JDK and the environment.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use dewar_cache::Key;
use dewar_jdk::config::{Action, CacheOptions, Config, LaunchMode};
use rustc_hash::FxHashSet;

use crate::discovery::Jdk;
use crate::error::Result;
use crate::settings::Settings;
use crate::{Environment, cache};

const SYSTEM_LIBRARY_PATH: &[u8] = b"/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// The property by which `java` makes itself known.
const LAUNCHER: (&str, &str) = ("sun.java.launcher", "SUN_STANDARD");

type Properties = Vec<(Vec<u8>, Vec<u8>)>;

pub fn configure(settings: Settings, jdk: Jdk, environment: Environment) -> Result<Config> {
    let mut config = settings.config;
    if let Action::Run { mode: LaunchMode::Jar, what } = &config.action {
        dewar_image::check_jar(Path::new(what))?;
    }
    config.cache.program = cache::name_program(&config.action);
    config.cache.program_key = Key::of(config.cache.program.as_bytes());
    match config.flags.use_cache.then(|| cache::identify_jdk(&jdk.home)) {
        Some(Ok(identity)) => config.cache.identity = identity,
        // Booting will say what is wrong with the JDK.
        _ => config.flags.use_cache = false,
    }
    let mut typed = std::mem::take(&mut config.properties);
    match settings.is_embedded {
        true => fit_cache_to_host(&mut config.cache, &typed),
        false => typed.insert(0, property(LAUNCHER.0, LAUNCHER.1)),
    }
    let mut properties = [defaults(&config, &jdk, environment), typed, identity(&config, &jdk)].concat();

    // The last value for a key wins.
    let mut seen = FxHashSet::default();
    properties.reverse();
    properties.retain(|(key, _)| seen.insert(key.clone()));
    properties.reverse();
    Ok(Config { jdk_home: jdk.home, properties, ..config })
}

/// An embedding program is known by its executable and its class path. A forked writer would run its fork handlers,
/// keep its memory alive and appear among its children, so only the JDK's own launcher gets one.
fn fit_cache_to_host(cache: &mut CacheOptions, properties: &Properties) {
    let executable = std::env::current_exe().unwrap_or_default();
    let class_path = properties.iter().rfind(|(key, _)| key == b"java.class.path").map(|(_, path)| &path[..]);
    cache.program = format!("(embedded in {})", executable.file_name().unwrap_or_default().display());
    cache.program_key = Key::of(cache.program.as_bytes()).with(class_path.unwrap_or_default());
    cache.may_fork = properties.contains(&property(LAUNCHER.0, LAUNCHER.1));
}

/// The properties that `-D` may override.
fn defaults(config: &Config, jdk: &Jdk, environment: Environment) -> Properties {
    let library_path = match environment("LD_LIBRARY_PATH") {
        Some(path) => [path.as_bytes(), SYSTEM_LIBRARY_PATH].join(&b':'),
        None => SYSTEM_LIBRARY_PATH.to_vec(),
    };
    let mut properties = vec![
        property("java.home", jdk.java_home.as_os_str().as_bytes()),
        property("java.library.path", library_path),
        property("java.class.path", ""),
    ];
    if let Action::Run { what, .. } = &config.action {
        let words: Vec<&[u8]> =
            [what].into_iter().chain(&config.program_arguments).map(|word| word.as_bytes()).collect();
        properties.push(property("sun.java.command", words.join(&b' ')));
    }
    properties
}

/// The properties that describe the VM, whatever `-D` says.
fn identity(config: &Config, jdk: &Jdk) -> Properties {
    let tiers = if config.flags.use_optimizer { "baseline and optimizing compilers" } else { "baseline compiler" };
    let mut properties = vec![
        property("sun.boot.library.path", jdk.home.join("lib").into_os_string().into_vec()),
        property("java.vm.specification.name", "Java Virtual Machine Specification"),
        property("java.vm.specification.vendor", "Oracle Corporation"),
        property("java.vm.specification.version", "25"),
        property("java.vm.name", "Dewar 64-Bit VM"),
        property("java.vm.vendor", "Dewar"),
        // Libraries read this as a JDK version, so it starts with one.
        property("java.vm.version", format!("{}-dewar-{}", jdk.version, env!("CARGO_PKG_VERSION"))),
        property("java.vm.info", tiers),
        property("sun.management.compiler", format!("Dewar {tiers}")),
        property("jdk.debug", "release"),
    ];
    if !config.boot_class_path_append.is_empty() {
        let paths: Vec<&[u8]> = config.boot_class_path_append.iter().map(|path| path.as_os_str().as_bytes()).collect();
        properties.push(property("jdk.boot.class.path.append", paths.join(&b':')));
    }
    properties
}

fn property(key: &str, value: impl Into<Vec<u8>>) -> (Vec<u8>, Vec<u8>) {
    (key.into(), value.into())
}

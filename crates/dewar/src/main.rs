//! The `dewar` executable: turns `java`'s command line into a [`Config`](dewar_jdk::config::Config), and starts the VM.

// Rust's own `main` would install handlers for the signals that belong to the VM.
#![cfg_attr(not(test), no_main)]

use std::ffi::{OsString, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use dewar_jdk::config::Stream;
use dewar_launcher::discovery::{self, Jdk};
use dewar_launcher::error::{Error, Result};
use dewar_launcher::home::Libraries;
use dewar_launcher::settings::Request;
use dewar_launcher::{Environment, HELP, cache, configure, home, hotspot, options, tools};

const NO_LIBRARY: &str = "\
It has no libjvm.so, which only programs that embed a JVM need, and which `cargo install` does not place. To add it,
run `cargo build --release` in Dewar's sources, and then `target/release/dewar --make-home` on the same folder.
";

/// Native code runs in this process only once the VM exists, so it cannot make another.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> c_int {
    const JNI_EEXIST: c_int = -5;
    JNI_EEXIST
}

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> c_int {
    run().unwrap_or_else(|error| {
        print(Stream::Stderr, format!("Error: {error}\n").as_bytes());
        1
    })
}

/// Returns an exit status only if the VM was not needed.
fn run() -> Result<c_int> {
    let environment: Environment = &|name| std::env::var_os(name);
    let arguments = std::env::args_os().skip(1).map(OsString::into_vec).collect();
    let report = &mut |note: &str| print(Stream::Stderr, format!("{note}\n").as_bytes());

    let executable = std::env::current_exe().unwrap_or_default();
    let made_home = home::around(&executable);
    let tool = executable.file_name().and_then(tools::named);
    let find_jdk = || {
        let jdk = made_home.map_or_else(|| discovery::find_jdk(environment), discovery::jdk_of_made_home)?;
        let is_seen_through_home = tool.is_none_or(|tool| !tool.copies_the_jdk());
        let java_home = made_home.filter(|_| is_seen_through_home).map_or(jdk.java_home, Path::to_owned);
        Ok::<_, Error>(Jdk { java_home, ..jdk })
    };
    if tool.is_none() && std::env::args_os().nth(1).is_some_and(|first| first == hotspot::OPTION) {
        return Err(hotspot::exec(&find_jdk()?, &executable, std::env::args_os().skip(2)));
    }
    let settings = match tool {
        Some(tool) => tool.parse(arguments, &find_jdk()?.java_home, environment, report)?,
        None => options::parse(arguments, environment, report)?,
    };
    match settings.request {
        Request::Nothing => {
            print(Stream::Stderr, HELP.as_bytes());
            return Ok(1);
        }
        Request::Help(stream) => print(stream, HELP.as_bytes()),
        Request::JdkHome => {
            let home = find_jdk()?.home;
            print(Stream::Stdout, &[home.as_os_str().as_bytes(), b"\n"].concat());
        }
        Request::MakeHome(folder) => make_home(&folder, &find_jdk()?.home, &Libraries::of(&executable))?,
        Request::Cache(command) => print(Stream::Stdout, cache::run(command)?.as_bytes()),
        Request::FullVersion(stream) => {
            let version = find_jdk()?.version;
            let line = match stream {
                Stream::Stdout => format!("openjdk {version}\n"),
                Stream::Stderr => format!("openjdk full version \"{version}\"\n"),
            };
            print(stream, line.as_bytes());
        }
        Request::Boot => {
            let jdk = find_jdk()?;
            dewar_jdk::launch(configure::configure(settings, jdk, environment)?)
        }
    }
    Ok(0)
}

fn make_home(folder: &Path, jdk: &Path, libraries: &Libraries) -> Result<()> {
    home::make(folder, jdk, libraries)?;
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let note = if libraries.libjvm.is_file() { "" } else { NO_LIBRARY };
    let text = format!("Made a home over {}. To use it, set JAVA_HOME to {}\n{note}", jdk.display(), folder.display());
    print(Stream::Stdout, text.as_bytes());
    Ok(())
}

/// Unlike `print!`, this does not panic when the stream is closed or full.
fn print(stream: Stream, text: &[u8]) {
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(text),
        Stream::Stderr => io::stderr().write_all(text),
    };
}

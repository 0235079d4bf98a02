//! The JDK's tools. Under one of their names, the executable runs that tool instead of acting as `java`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::arguments::split_once;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::{Environment, options, wildcards};

pub struct Tool {
    name: &'static str,
    /// The module and class, as `--module` takes them.
    main: &'static str,
    vm_options: &'static [&'static str],
}

const fn tool(name: &'static str, main: &'static str, vm_options: &'static [&'static str]) -> Tool {
    Tool { name, main, vm_options }
}

/// For the tools that run their user's code, such as annotation processors.
const ALL_MODULES: &str = "--add-modules=ALL-DEFAULT";

const JCONSOLE_OPTIONS: &[&str] = &[
    ALL_MODULES,
    "--add-opens=java.base/java.io=jdk.jconsole",
    "-Djconsole.showOutputViewer",
    "-Djdk.attach.allowAttachSelf=true",
];

const TOOLS: &[Tool] = &[
    tool("jar", "jdk.jartool/sun.tools.jar.Main", &[]),
    tool("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main", &[]),
    tool("javac", "jdk.compiler/com.sun.tools.javac.Main", &[ALL_MODULES]),
    tool("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main", &[ALL_MODULES]),
    tool("javap", "jdk.jdeps/com.sun.tools.javap.Main", &[]),
    tool("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd", &[]),
    tool("jconsole", "jdk.jconsole/sun.tools.jconsole.JConsole", JCONSOLE_OPTIONS),
    tool("jdb", "jdk.jdi/com.sun.tools.example.debug.tty.TTY", &[]),
    tool("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main", &[]),
    tool("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main", &[]),
    tool("jfr", "jdk.jfr/jdk.jfr.internal.tool.Main", &[]),
    tool("jhsdb", "jdk.hotspot.agent/sun.jvm.hotspot.SALauncher", &[]),
    tool("jimage", "jdk.jlink/jdk.tools.jimage.Main", &[]),
    tool("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo", &[]),
    tool("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main", &[ALL_MODULES]),
    tool("jmap", "jdk.jcmd/sun.tools.jmap.JMap", &[]),
    tool("jmod", "jdk.jlink/jdk.tools.jmod.Main", &[]),
    tool("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main", &[]),
    tool("jpackage", "jdk.jpackage/jdk.jpackage.main.Main", &[]),
    tool("jps", "jdk.jcmd/sun.tools.jps.Jps", &[]),
    tool("jrunscript", "java.scripting/com.sun.tools.script.shell.Main", &[ALL_MODULES]),
    tool("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider", &[]),
    tool("jstack", "jdk.jcmd/sun.tools.jstack.JStack", &[]),
    tool("jstat", "jdk.jcmd/sun.tools.jstat.Jstat", &[]),
    tool("jstatd", "jdk.jstatd/sun.tools.jstatd.Jstatd", &[]),
    tool("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer", &[]),
    tool("keytool", "java.base/sun.security.tools.keytool.Main", &[]),
    tool("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl", &[]),
    tool("serialver", "jdk.compiler/sun.tools.serialver.SerialVer", &[]),
];

pub fn named(name: &OsStr) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| name == tool.name)
}

/// Whether Dewar can stand in for the program of this name in a JDK's `bin`.
pub(crate) fn is_launcher(name: &OsStr) -> bool {
    name == "java" || named(name).is_some()
}

/// The options that jshell would give the VM that runs its snippets.
fn snippet_options(arguments: &[Vec<u8>]) -> Vec<Vec<u8>> {
    const WITH_VALUE: [&[u8]; 3] = [b"--add-exports", b"--add-modules", b"--module-path"];
    let mut options = vec![ALL_MODULES.into()];
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let (name, value) =
            split_once(argument, b'=').map_or((&argument[..], None), |(name, value)| (name, Some(value)));
        if let Some(option) = argument.strip_prefix(b"-R") {
            options.extend(if option.is_empty() { arguments.next().cloned() } else { Some(option.into()) });
        } else if name == b"--enable-preview" {
            options.push(name.into());
        } else if WITH_VALUE.contains(&name)
            && let Some(value) = value.or_else(|| arguments.next().map(Vec::as_slice))
        {
            let lacks_target = name == b"--add-exports" && !value.contains(&b'=');
            options.push([name, b"=", value, if lacks_target { b"=ALL-UNNAMED" } else { b"" }].concat());
        }
    }
    options
}

impl Tool {
    /// These copy the JDK's own files out of `java.home`, and refuse any that has changed.
    pub fn copies_the_jdk(&self) -> bool {
        matches!(self.name, "jlink" | "jpackage")
    }

    /// Reads the tool's command line, in which the VM's options start with `-J`.
    pub fn parse(
        &self,
        typed: Vec<Vec<u8>>,
        java_home: &Path,
        environment: Environment,
        report: &mut dyn FnMut(&str),
    ) -> Result<Settings> {
        let mut line: Vec<Vec<u8>> = self.vm_options.iter().map(|&option| option.into()).collect();
        line.push([b"-Dapplication.home=", java_home.as_os_str().as_bytes()].concat());
        if let Some(path) = environment("CLASSPATH") {
            line.push([b"-Denv.class.path=", &wildcards::expand(path.as_bytes())[..]].concat());
        }
        let mut own: Vec<Vec<u8>> = Vec::new();
        for argument in typed {
            let is_class_path = own.last().is_some_and(|last| options::is_class_path(last));
            match (argument.strip_prefix(b"-J"), argument.strip_prefix(b"--class-path=")) {
                (Some([]), _) => return Err(Error::MissingValue { option: "-J".into(), value: "a VM option" }),
                (Some(option), _) => line.push(option.into()),
                (_, Some(path)) => own.push([b"--class-path=", &wildcards::expand(path)[..]].concat()),
                _ if is_class_path => own.push(wildcards::expand(&argument)),
                _ => own.push(argument),
            }
        }
        // By default jshell drives a second VM through the debugger's interface, which Dewar lacks.
        let names_engine = |argument: &Vec<u8>| argument.starts_with(b"--ex") || argument.starts_with(b"-ex");
        if self.name == "jshell" && !own.iter().any(names_engine) {
            line.extend(snippet_options(&own));
            own.insert(0, "--execution=local".into());
        }
        line.extend(["--module".into(), self.main.into()]);
        line.append(&mut own);
        let without_javas_variables =
            |name: &str| environment(name).filter(|_| !matches!(name, "CLASSPATH" | "JDK_JAVA_OPTIONS"));
        options::parse(line, &without_javas_variables, report)
    }
}

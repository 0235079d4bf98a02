//! Starting an agent from its jar's manifest.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use dewar_runtime::{
    Global, Handle, JavaMethod, Result, Thread, exceptions, java_classes, java_methods, set_transformer, vm,
};

use super::{AGENTS, Agent, INSTRUMENTATION, append_to_class_path, transforming};
use crate::objects::{MODULES, PRINT_STACK_TRACE, platform_string};
use crate::{config, look_ahead, process};

java_classes! {
    JAR = "java/util/jar/JarFile";
    ZIP = "java/util/zip/ZipFile";
    MANIFEST = "java/util/jar/Manifest";
    ATTRIBUTES = "java/util/jar/Attributes";
    URL_PARSER = "sun/net/www/ParseUtil";
}

java_methods! {
    OPEN_JAR = JAR, "<init>", "(Ljava/lang/String;Z)V";
    READ_MANIFEST = JAR, "getManifest", "()Ljava/util/jar/Manifest;";
    CLOSE_JAR = ZIP, "close", "()V";
    MAIN_ATTRIBUTES = MANIFEST, "getMainAttributes", "()Ljava/util/jar/Attributes;";
    ATTRIBUTE = ATTRIBUTES, "getValue", "(Ljava/lang/String;)Ljava/lang/String;";
    UNESCAPE = URL_PARSER, "decode", "(Ljava/lang/String;)Ljava/lang/String;";
    LOAD_MODULE = MODULES, "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;";
    NEW_INSTRUMENTATION = INSTRUMENTATION, "<init>", "(JZZZ)V";
    CALL_PREMAIN = INSTRUMENTATION, "loadClassAndCallPremain", "(Ljava/lang/String;Ljava/lang/String;)V";
    CALL_AGENTMAIN = INSTRUMENTATION, "loadClassAndCallAgentmain", "(Ljava/lang/String;Ljava/lang/String;)V";
}

/// How an agent came to be started.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    CommandLine,
    ExecutableJar,
    Attached,
}

impl Occasion {
    /// The manifest attribute that names the agent's class.
    fn attribute(self) -> &'static str {
        match self {
            Self::CommandLine => "Premain-Class",
            Self::ExecutableJar => "Launcher-Agent-Class",
            Self::Attached => "Agent-Class",
        }
    }
}

/// An agent whose classes can be found, and which has its `Instrumentation`.
pub struct Prepared {
    instrumentation: Handle,
    class_name: Handle,
    options: Option<Handle>,
}

impl Prepared {
    fn call(&self, thread: &Thread, entry: &JavaMethod) -> Result<()> {
        entry.call(thread, &[self.instrumentation.into(), self.class_name.into(), self.options.into()]).map(drop)
    }

    pub fn call_agentmain(&self, thread: &Thread) -> Result<()> {
        self.call(thread, &CALL_AGENTMAIN)
    }
}

/// Each agent is `<jar>` or `<jar>=<options>`. One may use the classes of those after it.
pub fn start_before_main(thread: &Thread, agents: &[Vec<u8>]) {
    let give_up = |agent: &[u8]| -> ! {
        print_exception(thread);
        process::fail_to_start(format_args!(
            "cannot start the agent {}",
            String::from_utf8_lossy(split_options(agent).0)
        ))
    };
    let prepare =
        |agent| prepare(thread, split_options(agent), Occasion::CommandLine).unwrap_or_else(|_| give_up(agent));
    let prepared: Vec<_> = agents.iter().map(|agent| (agent, prepare(agent))).collect();
    for (agent, prepared) in prepared {
        prepared.call(thread, &CALL_PREMAIN).unwrap_or_else(|_| give_up(agent));
    }
}

/// Takes the pending exception.
pub fn print_exception(thread: &Thread) {
    let _ = PRINT_STACK_TRACE.call(thread, &[thread.take_exception().into()]);
    thread.take_exception();
}

/// Adds one of the JDK's modules, unless the VM started with it.
pub fn load_module(thread: &Thread, name: &str) -> Result<()> {
    LOAD_MODULE.call(thread, &[thread.new_string(name)?.into()]).map(drop)
}

pub fn prepare_in_running_vm(thread: &Thread, agent: &[u8]) -> Result<Prepared> {
    load_module(thread, "java.instrument")?;
    prepare(thread, split_options(agent), Occasion::Attached)
}

/// `InstrumentationImpl.loadAgent0`
pub fn start_for_executable_jar(thread: &Thread, jar: Handle) -> Result<()> {
    let jar = jar.to_string_lossy();
    prepare(thread, (jar.as_bytes(), Some(b"")), Occasion::ExecutableJar)?.call_agentmain(thread)
}

fn split_options(agent: &[u8]) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(b'=', agent).map_or((agent, None), |end| (&agent[..end], Some(&agent[end + 1..])))
}

fn prepare(thread: &Thread, (jar, options): (&[u8], Option<&[u8]>), occasion: Occasion) -> Result<Prepared> {
    let is_unannounced = occasion == Occasion::Attached && config().flags.enable_dynamic_agent_loading.is_none();
    let warns = is_unannounced && AGENTS.read().iter().all(|agent| agent.jar != jar);
    let (jar_name, jar_path) = (platform_string(thread, jar)?, Path::new(OsStr::from_bytes(jar)));
    let attributes = read_attributes(thread, jar_name)?;
    let attribute = |name: &str| -> Result<Option<String>> {
        let Some(attributes) = attributes else { return Ok(None) };
        let value = ATTRIBUTE.call(thread, &[attributes.into(), thread.new_string(name)?.into()])?;
        Ok(value.object().map(|value| value.to_string_lossy().trim().to_owned()))
    };
    let can = |name| attribute(name).map(|value| value.is_some_and(|value| value.eq_ignore_ascii_case("true")));
    let entry = occasion.attribute();
    let Some(class_name) = attribute(entry)? else {
        let problem = format_args!("Failed to find {entry} manifest attribute in {}", jar_path.display());
        return thread.throw(&exceptions::ILLEGAL_ARGUMENT, problem);
    };

    let real_path = jar_path.canonicalize().unwrap_or_else(|_| jar_path.into());
    for escaped in attribute("Boot-Class-Path")?.unwrap_or_default().split_whitespace() {
        let path = thread.non_null(UNESCAPE.call(thread, &[thread.new_string(escaped)?.into()])?.object())?;
        vm().append_to_boot_class_path(real_path.parent().unwrap_or(&real_path).join(path.to_string_lossy()));
    }
    append_to_class_path(thread, jar_name)?;

    let agent = Box::leak(Box::new(Agent {
        jar: jar.to_vec(),
        can_retransform: can("Can-Retransform-Classes")?,
        instrumentation: OnceLock::new(),
        kinds: Default::default(),
    }));
    let index = {
        let mut agents = AGENTS.write();
        agents.push(agent);
        agents.len() as i64 - 1
    };
    let abilities = [can("Can-Redefine-Classes")?, can("Can-Set-Native-Method-Prefix")?];
    let arguments = [index.into(), abilities[0].into(), abilities[1].into(), warns.into()];
    let instrumentation = NEW_INSTRUMENTATION.construct(thread, &arguments)?;
    agent.instrumentation.get_or_init(|| Global::new(instrumentation));
    look_ahead::end_route();
    set_transformer(transforming::on_definition);
    let options = options.map(|options| platform_string(thread, options)).transpose()?;
    Ok(Prepared { instrumentation, class_name: thread.new_string(&class_name)?, options })
}

fn read_attributes(thread: &Thread, jar_name: Handle) -> Result<Option<Handle>> {
    let jar = OPEN_JAR.construct(thread, &[jar_name.into(), false.into()])?;
    let manifest = READ_MANIFEST.call(thread, &[jar.into()])?.object();
    CLOSE_JAR.call(thread, &[jar.into()])?;
    manifest.map_or(Ok(None), |manifest| Ok(MAIN_ATTRIBUTES.call(thread, &[manifest.into()])?.object()))
}

//! Starting the JDK's agent for JMX clients.

use dewar_runtime::{Result, Thread, Value, java_classes, java_methods};

use crate::{agents, config};

java_classes! {
    AGENT = "jdk/internal/agent/Agent";
}

java_methods! {
    START = AGENT, "startAgent", "()V";
    START_LOCAL = AGENT, "startLocalManagementAgent", "()V";
}

const MODULE: &str = "jdk.management.agent";

/// If the command line has a property for it.
pub fn start_if_asked(thread: &Thread) -> Result<()> {
    if config().properties.iter().any(|(name, _)| name.starts_with(b"com.sun.management")) {
        agents::load_module(thread, MODULE)?;
        START.call(thread, &[])?;
    }
    Ok(())
}

pub fn start_local(thread: &Thread) -> Result<Value> {
    agents::load_module(thread, MODULE)?;
    START_LOCAL.call(thread, &[])
}

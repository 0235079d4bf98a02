//! The tables of a suite's `workloads.toml`. `benchmarks/README.md` explains their fields.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::contender::State;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tools,
    #[default]
    Peak,
}

/// How the VM is started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    #[default]
    Executable,
    Home,
    Libjvm,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub size: Option<u64>,
    sizes: Vec<u64>,
    pub kind: Kind,
    pub via: Via,
    pub args: Vec<String>,
    pub packages: Vec<String>,
    pub jars: Vec<String>,
    pub sources: Vec<String>,
    pub c_libraries: Vec<String>,
    pub jdk_sources: Vec<String>,
    pub prepare: Vec<String>,
    pub outputs: Vec<String>,
    pub mask: Vec<String>,
    pub dewar_args: Vec<String>,
    pub crowding_args: Vec<String>,
    pub other_args: Vec<String>,
    pub edited_class: Option<String>,
}

impl Workload {
    pub fn supports(&self, state: State) -> bool {
        match state {
            State::OtherInput => !self.other_args.is_empty(),
            State::Edited => self.edited_class.is_some(),
            State::First | State::Warm | State::Shared => true,
        }
    }

    fn at_each_size(self) -> Vec<Self> {
        let at = |&size: &u64| {
            let fill = |args: &[String]| args.iter().map(|arg| arg.replace("{size}", &size.to_string())).collect();
            Self { size: Some(size), args: fill(&self.args), prepare: fill(&self.prepare), ..self.clone() }
        };
        if self.sizes.is_empty() { vec![self] } else { self.sizes.iter().map(at).collect() }
    }
}

pub fn read_suite(suite: &Path) -> Result<Vec<Workload>> {
    let file = suite.join("workloads.toml");
    std::fs::read_to_string(&file).map_err(Into::into).and_then(|text| parse(&text)).context(file.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Workload>> {
    let mut tables: toml::Table = text.parse()?;
    let defaults: toml::Table =
        tables.get("defaults").cloned().map_or(Ok(toml::Table::new()), toml::Value::try_into)?;
    tables.retain(|name, _| name != "defaults");
    let mut workloads = Vec::new();
    for (name, table) in tables {
        let mut fields = defaults.clone();
        fields.extend(table.try_into::<toml::Table>()?);
        let workload: Workload = fields.try_into().context(name.clone())?;
        workloads.extend(Workload { name, ..workload }.at_each_size());
    }
    Ok(workloads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_takes_the_defaults_and_is_repeated_for_each_size() {
        let text = "[defaults]\nkind = 'tools'\nargs = ['Main', '{size}']\n[z]\nsizes = [1, 10]\n[a]\nargs = ['Other']";
        let workloads = parse(text).unwrap();
        let lines: Vec<_> =
            workloads.iter().map(|each| format!("{} {:?} {:?}", each.name, each.kind, each.args)).collect();
        assert_eq!(lines, [r#"z Tools ["Main", "1"]"#, r#"z Tools ["Main", "10"]"#, r#"a Tools ["Other"]"#]);
    }

    #[test]
    fn the_projects_suites_name_only_files_that_exist() {
        for suite in
            ["programs", "held-out", "breadth"].map(|name| crate::workspace::project().join("benchmarks").join(name))
        {
            for workload in read_suite(&suite).unwrap() {
                for file in workload.sources.iter().chain(&workload.c_libraries) {
                    assert!(suite.join(file).is_file(), "{}: {file}", workload.name);
                }
            }
        }
    }
}

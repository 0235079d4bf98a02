//! Named modules' tables in a form that a later run can take up.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Audience, LOADER};
use crate::memory::low;
use crate::{Handle, Loader, Module, Package, Thread};

/// One of a list of modules that read, and export to, only each other.
#[derive(Serialize, Deserialize)]
pub struct SavedModule<'a> {
    #[serde(with = "serde_bytes")]
    name: &'a [u8],
    #[serde(borrow, with = "serde_bytes")]
    version: Option<&'a [u8]>,
    is_open: bool,
    reads: SavedAudience,
    packages: Vec<SavedPackage<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SavedPackage<'a> {
    #[serde(with = "serde_bytes")]
    name: &'a [u8],
    exports: SavedAudience,
}

#[derive(Serialize, Deserialize)]
struct SavedAudience {
    everyone: bool,
    all_unnamed: bool,
    /// Positions in the list.
    modules: Vec<u16>,
}

impl SavedModule<'static> {
    /// `None` if the modules have no names, or refer to others.
    pub fn save_all(modules: &[&'static Module]) -> Option<Vec<Self>> {
        let positions: FxHashMap<_, u16> = modules.iter().map(|module| low::address_of(*module)).zip(0..).collect();
        let position = |module: &Module| positions.get(&low::address_of(module)).copied();
        let save_audience = |audience: &RwLock<Audience>| {
            let Audience { everyone, all_unnamed, ref modules } = *audience.read();
            let modules = modules.iter().map(|module| position(module)).collect::<Option<_>>()?;
            Some(SavedAudience { everyone, all_unnamed, modules })
        };
        let save_module = |&&Module { name, version, is_open, ref reads, .. }| {
            Some(Self { name: name?, version, is_open, reads: save_audience(reads)?, packages: Vec::new() })
        };
        let mut saved: Vec<Self> = modules.iter().map(save_module).collect::<Option<_>>()?;
        let mut loaders: Vec<_> = modules.iter().map(|module| module.loader).collect();
        loaders.sort_by_key(|loader| low::address_of(*loader));
        loaders.dedup();
        for package in loaders.into_iter().flat_map(Loader::packages) {
            if let Some(owner) = position(package.module) {
                let package = SavedPackage { name: package.name, exports: save_audience(&package.exports)? };
                saved[usize::from(owner)].packages.push(package);
            }
        }
        Some(saved)
    }

    /// Defines each module for its `java.lang.Module`, in a VM that has defined none yet.
    pub fn define_all(thread: &Thread, saved: &[Self], objects: &[Handle]) -> Vec<&'static Module> {
        let define = |(saved, object): (&Self, &Handle)| match saved.name {
            b"java.base" => Module::base(),
            name => {
                Module::new(Loader::of(thread, LOADER.get(thread, *object)), Some(name), saved.version, saved.is_open)
            }
        };
        let modules: Vec<_> = saved.iter().zip(objects).map(define).collect();
        let audience = |saved: &SavedAudience| Audience {
            everyone: saved.everyone,
            all_unnamed: saved.all_unnamed,
            modules: saved.modules.iter().map(|position| modules[usize::from(*position)]).collect(),
        };
        for ((&module, saved), object) in modules.iter().zip(saved).zip(objects) {
            *module.reads.write() = audience(&saved.reads);
            let loader = module.loader;
            let mut packages = loader.packages.write();
            packages.reserve(saved.packages.len());
            for &SavedPackage { name, ref exports } in &saved.packages {
                let new = || Package::new(name, loader, module);
                // Some of `java.base`'s packages have classes already.
                *packages.entry(name).or_insert_with(new).exports.write() = audience(exports);
            }
            drop(packages);
            module.bind(*object);
        }
        modules
    }
}

//! Which boot image suits the module options, which reach the JDK as properties.

use dewar_cache::Key;

#[derive(Debug, PartialEq)]
pub struct ModuleOptions {
    pub key: Key,
    /// Whether reads or exports are added. Such a run can use an image, but its tables are unfit to make one.
    pub adjusts_modules: bool,
}

impl ModuleOptions {
    /// Fails with the name of a property that rules an image out: all that may bring in modules from outside the JDK,
    /// or that ask to watch the layer being built.
    pub fn of(properties: &[(Vec<u8>, Vec<u8>)]) -> Result<Self, &[u8]> {
        let mut options = Self { key: Key::of(b"boot image"), adjusts_modules: false };
        for (name, value) in properties {
            let Some(option) = name.strip_prefix(b"jdk.module.") else {
                if name.starts_with(b"jdk.system.module.") {
                    return Err(name);
                }
                continue;
            };
            let digits = option.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
            match &option[..option.len() - digits] {
                b"main" | b"addmods." => options.key = options.key.with(name).with(value),
                b"addreads." | b"addexports." | b"addopens." => options.adjusts_modules = true,
                b"enable.native.access." | b"illegal.native.access" => {}
                _ => return Err(name),
            }
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(properties: &[(&str, &str)]) -> Option<ModuleOptions> {
        let properties: Vec<_> = properties.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        ModuleOptions::of(&properties).ok()
    }

    #[test]
    fn only_the_root_modules_choose_the_image() {
        let key = |properties| options(properties).unwrap().key;
        let plain = key(&[]);
        assert_eq!(plain, key(&[("java.class.path", "a.jar"), ("jdk.module.addopens.10", "java.base/java.io=a")]));
        let (main, added) =
            (key(&[("jdk.module.main", "jdk.jartool")]), key(&[("jdk.module.addmods.0", "jdk.jartool")]));
        assert!(main != plain && added != plain && main != added);
    }

    #[test]
    fn other_modules_and_unknown_options_rule_an_image_out() {
        for name in ["path", "upgrade.path", "patch.0", "limitmods", "showModuleResolution", "validation", "novel"] {
            assert_eq!(options(&[(&format!("jdk.module.{name}"), "x")]), None, "{name}");
        }
    }
}

#![no_main]

dewar_damage::fuzz!(dewar_damage::CACHE);

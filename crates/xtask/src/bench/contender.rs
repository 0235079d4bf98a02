//! Who runs in a race: HotSpot with some flags, or Dewar with its cache in some state.

use std::fmt;

use clap::ValueEnum;
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Peer {
    /// With its defaults
    Hotspot,
    /// With an AOT cache trained on the same command
    HotspotAot,
    /// With that, C1 only and the serial collector
    HotspotAotC1,
    HotspotC1,
    HotspotParallel,
    HotspotSerial,
}

impl Peer {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Hotspot | Self::HotspotAot => &[],
            Self::HotspotAotC1 => &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
            Self::HotspotC1 => &["-XX:TieredStopAtLevel=1"],
            Self::HotspotParallel => &["-XX:+UseParallelGC"],
            Self::HotspotSerial => &["-XX:+UseSerialGC"],
        }
    }

    pub fn is_trained(self) -> bool {
        matches!(self, Self::HotspotAot | Self::HotspotAotC1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub enum State {
    /// Nothing
    First,
    /// What three runs left
    Warm,
    /// What three runs on other input left
    OtherInput,
    /// What three runs left, before one class in a jar changed
    Edited,
    /// What three runs of every chosen workload left
    Shared,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Peer(Peer),
    Dewar(State),
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let value = match self {
            Self::Peer(peer) => peer.to_possible_value(),
            Self::Dewar(state) => state.to_possible_value(),
        };
        formatter.pad(value.expect("no variant is hidden").get_name())
    }
}

impl Serialize for Contender {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

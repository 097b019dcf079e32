//! Deserializers for list settings, which are arrays in TOML and comma-separated text in environment variables.

use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub fn deserialize_strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum ListInput {
        Array(Vec<String>),
        Text(String),
    }
    let items = match ListInput::deserialize(deserializer)? {
        ListInput::Array(items) => items,
        ListInput::Text(text) => text.split(',').map(|item| item.trim().to_owned()).collect(),
    };
    if items.iter().any(String::is_empty) {
        return Err(D::Error::custom("the list has an empty item"));
    }
    Ok(items)
}

pub fn deserialize_parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let parse = |item: &String| item.parse().map_err(|error| D::Error::custom(format!("`{item}`: {error}")));
    deserialize_strings(deserializer)?.iter().map(parse).collect()
}

/// Accepts networks in CIDR notation and single addresses.
pub fn deserialize_networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let parse = |item: &String| {
        let network = item.parse().or_else(|_| item.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| D::Error::custom(format!("`{item}` is not an address or a network such as 10.0.0.0/8")))
    };
    deserialize_strings(deserializer)?.iter().map(parse).collect()
}

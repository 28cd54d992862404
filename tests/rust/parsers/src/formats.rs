use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
struct Service<'a> {
    name: &'a str,
    version: String,
    ports: Vec<u16>,
    restart: Restart,
    #[serde(flatten)]
    more: BTreeMap<String, bool>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Restart {
    Never,
    After(f64),
}

#[cfg(feature = "serde_yaml")]
pub fn yaml() {
    use serde_yaml::Value;

    let text = "name: web\nversion: 1.10\nports: &p [80, 443]\nrestart: !after 0.5\nopen: true\n";
    let service: Service = serde_yaml::from_str(text).unwrap();
    println!("{service:?}\n{}", serde_yaml::to_string(&service).unwrap());
    serde_yaml::to_writer(std::io::stdout(), &service.ports).unwrap();
    let ports: BTreeMap<String, Vec<u16>> = serde_yaml::from_reader(&b"ports: [1, 2]"[..]).unwrap();
    println!("{ports:?}");
    for bad in ["name: a\nports: [1, x]", "name: [", "version: 1", "restart: soon"] {
        let error = serde_yaml::from_slice::<Service>(bad.as_bytes()).unwrap_err();
        println!("{error} {:?}", error.location().map(|it| (it.line(), it.column())));
    }

    let mut value: Value = serde_yaml::from_str(text).unwrap();
    value["name"] = "other".into();
    println!("{value:?} {:?} {:?}", value["ports"][1].as_u64(), value.get("absent"));
    println!("{}", serde_yaml::to_string(&value).unwrap());
    println!("{:?}", serde_yaml::from_value::<Vec<u16>>(value["ports"].clone()));
    println!("{:?}", serde_yaml::to_value(&service).unwrap());
    for document in serde_yaml::Deserializer::from_str("---\n[1]\n---\n[2, 3]\n") {
        println!("{:?}", Vec::<u8>::deserialize(document));
    }
}

#[cfg(feature = "simd-json")]
pub fn json() {
    use simd_json::prelude::*;

    let text = br#"{"name": "w\u00e9b", "version": "1", "ports": [80], "restart": {"after": 2.5}}"#;
    let mut bytes = text.to_vec();
    let service: Service = simd_json::from_slice(&mut bytes).unwrap();
    println!("{service:?} {}", simd_json::to_string(&service).unwrap());
    println!("{:?}", simd_json::from_reader::<_, Vec<Option<f32>>>(&b"[1.5, null]"[..]));
    for bad in [&br#"{"name": 1}"#[..], b"[1,", b"{}"] {
        println!("{}", simd_json::from_slice::<Service>(&mut bad.to_vec()).unwrap_err());
    }

    let owned = simd_json::to_owned_value(&mut text.to_vec()).unwrap();
    println!(
        "{:?} {:?} {}",
        owned["name"].as_str(),
        owned.get_u64("absent"),
        owned["ports"].encode()
    );
    let mut bytes = text.to_vec();
    let borrowed = simd_json::to_borrowed_value(&mut bytes).unwrap();
    println!("{:?} {}", borrowed["restart"].get_f64("after"), borrowed["ports"][0]);
}

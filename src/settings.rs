//! The `ratelimit.*` settings.

use ratelimit_core::traffic::Namespaces;

use crate::host::{self, Setting, SettingKind};
use crate::node::NODE;

pub static SETTINGS: &[Setting] = &[
    Setting {
        name: c"allow-now",
        default: "no",
        kind: SettingKind::Switch {
            get: || NODE.with(|node| Ok(node.allow_now)),
            set: |allowed| {
                NODE.with(|node| {
                    node.allow_now = allowed;
                    Ok(())
                })
            },
        },
    },
    Setting {
        name: c"tracked-keys",
        default: "65536",
        kind: SettingKind::Count {
            max: 1 << 20,
            get: || NODE.with(|node| Ok(node.counter.traffic().capacity())),
            set: |keys| {
                NODE.with(|node| {
                    node.counter.traffic().set_capacity(keys);
                    Ok(())
                })
            },
        },
    },
    Setting {
        name: c"namespaces",
        default: "",
        kind: SettingKind::Text {
            get: || {
                NODE.with(|node| {
                    let prefixes =
                        node.counter.traffic().namespaces().map(|(p, _)| Namespaces::escape(p));
                    Ok(prefixes.collect::<Vec<_>>().join(" "))
                })
            },
            set: |list| {
                NODE.with(|node| {
                    node.counter.traffic().set_namespaces(Namespaces::parse(list)?, host::now());
                    Ok(())
                })
            },
        },
    },
];

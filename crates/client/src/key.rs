//! Keys: `namespace[:product]:[{group}]identifier`.
//!
//! The characters that give a key its shape are percent-encoded within its parts, so different
//! parts never make one key, and an identifier cannot choose its cluster slot.

use std::borrow::Cow;
use std::net::IpAddr;

/// Whom or what a call is counted against: text, bytes, an integer or an IP address.
pub trait Identifier {
    /// The bytes that tell this identifier from the others.
    fn to_bytes(&self) -> Cow<'_, [u8]>;

    /// See [`Grouped`].
    fn group(&self) -> Option<&str> {
        None
    }
}

/// An identifier within a group, such as a user within an organisation.
///
/// The keys of one group share a cluster slot, as [`limit_all`](crate::limit_all) needs.
/// The group is part of the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grouped<G, I>(pub G, pub I);

impl<G: AsRef<str>, I: AsRef<[u8]>> Identifier for Grouped<G, I> {
    fn to_bytes(&self) -> Cow<'_, [u8]> {
        self.1.as_ref().into()
    }

    fn group(&self) -> Option<&str> {
        Some(self.0.as_ref())
    }
}

impl<T: Identifier + ?Sized> Identifier for &T {
    fn to_bytes(&self) -> Cow<'_, [u8]> {
        T::to_bytes(self)
    }

    fn group(&self) -> Option<&str> {
        T::group(self)
    }
}

macro_rules! identifiers {
    ($($type:ty),+ => |$id:ident| $bytes:expr) => {$(
        impl Identifier for $type {
            fn to_bytes(&self) -> Cow<'_, [u8]> {
                let $id = self;
                $bytes
            }
        }
    )+};
}

identifiers!(str, String => |id| id.as_bytes().into());
identifiers!([u8], Vec<u8> => |id| Cow::Borrowed(id));
identifiers!(u32, u64, usize, i32, i64 => |id| id.to_string().into_bytes().into());
// A dual-stack listener reports an IPv4 peer as `::ffff:a.b.c.d`.
identifiers!(IpAddr => |id| id.to_canonical().to_string().into_bytes().into());

/// A namespace and a product, with the start of every key under them.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub namespace: String,
    pub product: Option<String>,
    prefix: Vec<u8>,
}

impl Scope {
    pub fn new(namespace: String, product: Option<String>) -> Self {
        let mut prefix = Vec::new();
        for part in [&namespace].into_iter().chain(&product) {
            escape(part.as_bytes(), &mut prefix);
            prefix.push(b':');
        }
        Self { namespace, product, prefix }
    }

    pub fn key(&self, id: impl Identifier) -> Vec<u8> {
        let name = id.to_bytes();
        let mut key = Vec::with_capacity(self.prefix.len() + name.len());
        key.extend_from_slice(&self.prefix);
        if let Some(group) = id.group() {
            key.push(b'{');
            if group.is_empty() {
                // The server would not take `{}` for a hash tag.
                key.push(b'%');
            }
            escape(group.as_bytes(), &mut key);
            key.push(b'}');
        }
        escape(&name, &mut key);
        key
    }
}

/// The key of a breaker or a pool: `name#kind`. Having no colon, it is no limiter's.
pub(crate) fn named_key(name: &str, kind: &str) -> Vec<u8> {
    let mut key = Vec::new();
    escape(name.as_bytes(), &mut key);
    key.push(b'#');
    key.extend_from_slice(kind.as_bytes());
    key
}

fn escape(part: &[u8], key: &mut Vec<u8>) {
    for &byte in part {
        match byte {
            b'%' => key.extend_from_slice(b"%25"),
            b':' => key.extend_from_slice(b"%3A"),
            b'{' => key.extend_from_slice(b"%7B"),
            b'}' => key.extend_from_slice(b"%7D"),
            _ => key.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use redis::cluster_routing::Slot;

    use super::*;

    const PARTS: [&str; 12] =
        ["", "a", ":", "a:", ":a", "a:a", "%", "%3A", "{a}", "{%}", "}", "a#circuit"];

    fn scopes() -> impl Iterator<Item = Scope> {
        PARTS.into_iter().flat_map(|namespace| {
            let products = PARTS.into_iter().map(|product| Some(product.to_owned()));
            let products = products.chain([None]);
            products.map(move |product| Scope::new(namespace.to_owned(), product))
        })
    }

    #[test]
    fn different_parts_never_make_one_key() {
        let mut keys = HashSet::from(PARTS.map(|name| named_key(name, "circuit")));
        for scope in scopes() {
            for id in PARTS {
                assert!(keys.insert(scope.key(id)), "{scope:?} {id}");
                for group in PARTS {
                    let key = scope.key(Grouped(group, id));
                    assert!(keys.insert(key), "{scope:?} {group} {id}");
                }
            }
        }
    }

    #[test]
    fn a_group_has_one_slot_whatever_surrounds_it() {
        for group in PARTS {
            let keys = scopes().flat_map(|scope| PARTS.map(|id| scope.key(Grouped(group, id))));
            let slots: HashSet<_> = keys.map(Slot::for_key).collect();
            assert_eq!(slots.len(), 1, "{group}");
        }
    }

    #[test]
    fn ordinary_keys_read_as_typed() {
        let scope = Scope::new("api".to_owned(), Some("search".to_owned()));
        assert_eq!(scope.key("ann@example.com"), b"api:search:ann@example.com");
        assert_eq!(scope.key(Grouped("acme", "ann")), b"api:search:{acme}ann");
        assert_eq!(scope.key(42), b"api:search:42");
        let mapped: IpAddr = "::ffff:192.0.2.1".parse().unwrap();
        assert_eq!(scope.key(mapped), b"api:search:192.0.2.1");
    }
}

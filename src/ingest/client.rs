//! Resolves the client of a request, and filters out robots and shared networks.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;

use super::robots::RobotMatcher;
use super::{IdPattern, IgnoreReason, VisitRules};
use crate::catalog::has_query_string;

/// The client-related fields of a request or a log line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestInfo<'a> {
    /// `None` for a log that has only X-Forwarded-For, and so was written behind a trusted proxy.
    pub peer: Option<Peer<'a>>,
    pub forwarded_for: Option<&'a str>,
    /// `None` if the log format has no such field.
    pub user_agent: Option<&'a str>,
    /// Distinguishes people who share an address and a user agent.
    pub token: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Peer<'a> {
    Address(IpAddr),
    /// A log's substitute for an address, such as a host name or a hash.
    Opaque(&'a str),
}

impl<'a> Peer<'a> {
    pub fn parse(text: &'a str) -> Self {
        parse_address(text).map_or(Self::Opaque(text), Self::Address)
    }
}

/// Identifies one device: an IPv4 address or an IPv6 /64 prefix. An opaque client is hashed into the multicast range,
/// which no source address uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClientKey(pub [u8; 16]);

impl ClientKey {
    const OPAQUE_PREFIX: u8 = 0xff;

    fn from_opaque(text: &str) -> Self {
        let mut bytes = blake3::hash(text.as_bytes()).as_bytes().as_chunks().0[0];
        bytes[0] = Self::OPAQUE_PREFIX;
        Self(bytes)
    }

    pub fn address(self) -> Option<IpAddr> {
        (self.0[0] != Self::OPAQUE_PREFIX).then(|| Ipv6Addr::from(self.0).to_canonical())
    }

    /// The IPv4 address or the IPv6 /56 prefix, which providers assign to one subscriber.
    pub fn subnet_prefix(self) -> [u8; 16] {
        let mut bytes = self.0;
        if matches!(self.address(), Some(IpAddr::V6(_))) {
            bytes[7] = 0;
        }
        bytes
    }

    /// Whether the address is loopback, or is anonymised to a /16 prefix.
    pub fn is_masked_or_local(self) -> bool {
        matches!(
            self.0,
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, ..]
                | [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, _, _, 0, 0]
        ) || self.0[2..] == [0; 14]
    }

    fn from_address(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self(address.to_ipv6_mapped().octets()),
            IpAddr::V6(address) => Self(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).octets()),
        }
    }
}

/// A catalogue's compiled rules for accepting a view.
#[derive(Debug, Clone)]
pub struct RequestFilter {
    trusted_proxies: Vec<IpNet>,
    shared_networks: Vec<IpNet>,
    robots: RobotMatcher,
    id_pattern: Option<IdPattern>,
}

impl RequestFilter {
    pub fn new(rules: &VisitRules, trusted_proxies: &[IpNet]) -> Self {
        Self {
            trusted_proxies: trusted_proxies.to_vec(),
            shared_networks: rules.shared_networks.clone(),
            robots: RobotMatcher::new(&rules.robots, &rules.not_robots),
            id_pattern: rules.id_pattern.clone(),
        }
    }

    /// Without an `id_pattern`, rejects a URL with a query string, since it could contain a reader's search.
    pub fn check_id(&self, document_id: &str) -> Result<(), IgnoreReason> {
        let is_allowed = self
            .id_pattern
            .as_ref()
            .map_or_else(|| !has_query_string(document_id), |pattern| pattern.matches(document_id));
        is_allowed.ok_or(IgnoreReason::IdPattern)
    }

    /// Returns the client and the untrusted X-Forwarded-For hop before it, or why the request is ignored.
    pub fn filter_request<'a>(&self, request: &RequestInfo<'a>) -> Result<(ClientKey, Option<&'a str>), IgnoreReason> {
        let (peer, previous_hop) = self.resolve_peer(request)?;
        if request.user_agent.is_some_and(|agent| self.robots.matches(agent)) {
            return Err(IgnoreReason::Robot);
        }
        match peer {
            Peer::Address(address) if request.token.is_none() && is_in_networks(&self.shared_networks, address) => {
                Err(IgnoreReason::SharedNetwork)
            }
            Peer::Address(address) => Ok((ClientKey::from_address(address.to_canonical()), previous_hop)),
            Peer::Opaque("" | "-") => Err(IgnoreReason::NoAddress),
            Peer::Opaque(text) => Ok((ClientKey::from_opaque(text), previous_hop)),
        }
    }

    /// Returns the client for rate limiting. Falls back to `peer` if `forwarded_for` is untrusted or invalid.
    pub fn resolve_client(&self, peer: IpAddr, forwarded_for: Option<&str>) -> ClientKey {
        match self.resolve_peer(&RequestInfo {
            peer: Some(Peer::Address(peer)),
            forwarded_for,
            user_agent: None,
            token: None,
        }) {
            Ok((Peer::Address(sender), _)) => ClientKey::from_address(sender.to_canonical()),
            _ => ClientKey::from_address(peer.to_canonical()),
        }
    }

    /// Returns the last hop that is not a trusted proxy, and the hop before it, which the client may have forged.
    fn resolve_peer<'a>(&self, request: &RequestInfo<'a>) -> Result<(Peer<'a>, Option<&'a str>), IgnoreReason> {
        let is_forwarder = |peer| match peer {
            Some(Peer::Address(address)) => is_in_networks(&self.trusted_proxies, address),
            other => other.is_none(),
        };
        let mut peer = request.peer;
        if request.forwarded_for.is_some() && !is_forwarder(peer) {
            return Err(IgnoreReason::UntrustedProxy);
        }
        // IIS logs a space as a plus.
        let mut hops = request
            .forwarded_for
            .into_iter()
            .flat_map(|hops| hops.rsplit(','))
            .map(|hop| hop.trim_matches([' ', '\t', '+']));
        while is_forwarder(peer)
            && let Some(hop) = hops.next()
        {
            peer = Some(Peer::Address(parse_address(hop).ok_or(IgnoreReason::NoAddress)?));
        }
        Ok((peer.ok_or(IgnoreReason::NoAddress)?, hops.next()))
    }
}

/// Parses an IP address, with or without a port.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

fn is_in_networks(networks: &[IpNet], address: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&address.to_canonical()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_request(peer: &str, forwarded_for: Option<&str>, token: Option<&str>) -> Result<ClientKey, IgnoreReason> {
        let rules = VisitRules { shared_networks: vec!["203.0.113.0/24".parse().unwrap()], ..VisitRules::default() };
        let request_filter = RequestFilter::new(&rules, &["127.0.0.0/8".parse().unwrap()]);
        request_filter
            .filter_request(&RequestInfo { peer: Some(Peer::parse(peer)), forwarded_for, user_agent: None, token })
            .map(|(client, _)| client)
    }

    #[test]
    fn forwarded_for_is_read_only_from_trusted_proxies() {
        let direct = filter_request("192.0.2.7", None, None);
        assert!(direct.is_ok());
        assert_eq!(filter_request("127.0.0.1", Some("198.51.100.1, 192.0.2.7:4711, 127.0.0.2"), None), direct);
        assert_eq!(filter_request("::ffff:192.0.2.7", None, None), direct);
        assert_eq!(filter_request("192.0.2.7", Some("198.51.100.1"), None), Err(IgnoreReason::UntrustedProxy));
        assert_eq!(filter_request("127.0.0.1", Some("unknown"), None), Err(IgnoreReason::NoAddress));
    }

    #[test]
    fn ipv6_clients_are_keyed_by_prefix() {
        assert_eq!(filter_request("2001:db8:0:1::1", None, None), filter_request("2001:db8:0:1:ffff::2", None, None));
        assert_ne!(filter_request("2001:db8:0:1::1", None, None), filter_request("2001:db8:0:2::1", None, None));
        let subnet_prefix = |address| filter_request(address, None, None).unwrap().subnet_prefix();
        assert!(
            subnet_prefix("2001:db8:0:1::1") == subnet_prefix("2001:db8:0:ff::1")
                && subnet_prefix("2001:db8:0:1::1") != subnet_prefix("2001:db8:0:101::1")
        );
    }

    #[test]
    fn a_shared_network_needs_a_token() {
        assert_eq!(filter_request("203.0.113.9", None, None), Err(IgnoreReason::SharedNetwork));
        assert!(filter_request("203.0.113.9", None, Some("seat-4")).is_ok());
    }
}

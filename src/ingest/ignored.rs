use crate::base::named::impl_named;
use serde::Serialize;
use utoipa::ToSchema;

/// Why a view was not counted.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Ignored)]
pub enum IgnoreReason {
    OriginNotAllowed,
    UntrustedProxy,
    NoAddress,
    RateLimited,
    OptedOut,
    Prefetch,
    Robot,
    IdPattern,
    SharedNetwork,
    NewIdLimit,
    FromBox,
    OversizedVisit,
    Crawl,
    /// This reason and the next apply only to logs.
    NoNavigation,
    NotOnePerson,
}

impl_named!(IgnoreReason);

impl IgnoreReason {
    pub fn description(self) -> &'static str {
        match self {
            Self::OriginNotAllowed => "the page's origin is not in the catalogue's origins",
            Self::UntrustedProxy => "forwarded by a peer that is not in trusted_proxies",
            Self::NoAddress => "the proxy's X-Forwarded-For holds no usable address",
            Self::RateLimited => "the address sent more than visits.requests_per_minute",
            Self::OptedOut => "the browser sent Global Privacy Control or Do Not Track",
            Self::Prefetch => "the browser fetched the page ahead of time",
            Self::Robot => "the user agent is a robot's",
            Self::IdPattern => {
                "the id does not match visits.id_pattern, or that is unset and the id is a page address with a query"
            }
            Self::SharedNetwork => "from a shared network, without a token",
            Self::NewIdLimit => "an unknown id, beyond the limit on ids that pages may add",
            Self::FromBox => "reached by a click on the box",
            Self::OversizedVisit => "part of a visit with more than lists.max_basket documents",
            Self::Crawl => "part of a crawl: a long run of near ids in one direction",
            Self::NoNavigation => "part of a crawl: several records without a referrer, a search or any other request",
            Self::NotOnePerson => "from an address that stands for many people, such as a proxy's or a masked one",
        }
    }
}

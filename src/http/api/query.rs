//! Query string parsing. Unknown parameters are rejected, since a misspelt filter would otherwise show what it was
//! meant to hide.

use std::borrow::{Borrow, Cow};
use std::ops::RangeInclusive;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;

use crate::base::day::{Day, DayRange};
use crate::catalog::{check_stored_id, decode_id};
use crate::http::Problem;

/// Some clients add this parameter to bypass caches.
const CACHE_BUSTER: &str = "_";

pub struct QueryParameters<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> QueryParameters<'a> {
    /// The maximum number of values of one parameter.
    pub const MAX_VALUES: usize = 100;

    pub fn parse<S: Borrow<str>>(query: Option<&'a str>, known: &[S]) -> Result<Self, Problem> {
        let mut pairs = Vec::new();
        for pair in query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').unwrap_or((pair, "")) {
                (CACHE_BUSTER, _) => {}
                (name, value) if known.iter().any(|known| known.borrow() == name) => pairs
                    .push((name, decode_id(value, true).ok_or_else(|| invalid_parameter_error(name, "is not UTF-8"))?)),
                (name, _) => {
                    let expected = if known.is_empty() { "none".into() } else { known.join(", ") };
                    return Err(Problem::bad_request(format!(
                        "the parameter `{name:.100}` is unknown; this route takes {expected}"
                    )));
                }
            }
        }
        Ok(Self(pairs))
    }

    /// Parses the query of a dashboard page. It drops the empty fields that forms submit, and accepts any parameter,
    /// since links get ones such as `utm_source`.
    pub fn parse_form(query: Option<&'a str>) -> Self {
        let pairs = query.unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let decoded = pairs.filter_map(|(name, value)| Some((name, decode_id(value, true)?)));
        Self(decoded.filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    /// Returns the first value of `name` without validation, or an empty string.
    pub fn get_text(&self, name: &str) -> &str {
        self.0.iter().find(|&&(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// Returns the values of a repeatable parameter. Fails if one is not a valid id, or there are too many.
    pub fn get_all(&self, name: &'static str) -> Result<impl Iterator<Item = &str>, Problem> {
        let values = self.0.iter().filter(move |&&(key, _)| key == name).map(|(_, value)| &**value);
        for (index, value) in values.clone().enumerate() {
            check_stored_id(value).map_err(|cause| invalid_parameter_error(name, &cause))?;
            if index == Self::MAX_VALUES {
                return Err(invalid_parameter_error(
                    name,
                    &format!("is given too often; the limit is {}", Self::MAX_VALUES),
                ));
            }
        }
        Ok(values)
    }

    pub fn get_one(&self, name: &'static str) -> Result<Option<&str>, Problem> {
        let mut values = self.get_all(name)?;
        let first = values.next();
        values.next().map_or(Ok(first), |_| Err(invalid_parameter_error(name, "is given twice")))
    }

    pub fn get_number(&self, name: &'static str, allowed: RangeInclusive<u32>) -> Result<Option<u32>, Problem> {
        let error = || {
            invalid_parameter_error(
                name,
                &format!("must be a whole number from {} to {}", allowed.start(), allowed.end()),
            )
        };
        self.get_one(name)?
            .map(|value| value.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(error))
            .transpose()
    }

    /// Returns the period of `days` days that ends today.
    pub fn get_period(&self) -> Result<DayRange, Problem> {
        let count = self.get_number("days", 1..=DayRange::MAX_COUNT)?.unwrap_or(DayRange::DEFAULT_COUNT);
        Ok(DayRange::ending_on(Day::today(), count))
    }

    pub fn get_day(&self, name: &'static str) -> Result<Option<Day>, Problem> {
        self.get_one(name)?.map(|value| value.parse().map_err(|cause| invalid_parameter_error(name, cause))).transpose()
    }

    pub fn get_enum<T: Copy>(&self, name: &'static str, named: &[(&str, T)]) -> Result<Option<T>, Problem> {
        let error = || {
            invalid_parameter_error(
                name,
                &format!("must be {}", named.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(" or ")),
            )
        };
        let find = |key| named.iter().find(|&&(name, _)| name == key).map(|&(_, value)| value).ok_or_else(error);
        self.get_one(name)?.map(find).transpose()
    }
}

fn invalid_parameter_error(name: &str, cause: &str) -> Problem {
    Problem::bad_request(format!("{name} {cause}"))
}

pub fn missing_document_error() -> Problem {
    Problem::bad_request("the query needs document=ID")
}

/// Middleware for the routes that take no parameters.
pub async fn reject_parameters(request: Request, next: Next) -> Result<Response, Problem> {
    QueryParameters::parse::<&str>(request.uri().query(), &[])?;
    Ok(next.run(request).await)
}

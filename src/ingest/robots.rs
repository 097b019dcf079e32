use regex::{Regex, RegexBuilder};

/// Substrings that mark automated clients, including those that imitate a browser. Robots often include a URL or an
/// e-mail address, and browsers never do.
const ROBOT_WORDS: &str = "bot|crawl|spider|slurp|scrap|archiver|fetch|feed|preview|http|@\
    |monitor|checker|healthcheck|pingdom|ptst|lighthouse|headless|phantomjs|selenium\
    |externalagent|googleother|google-|-google|chatgpt";

/// Every browser's user agent names its engine or, for a text browser, the browser itself.
const BROWSER_WORDS: &str = "gecko|webkit|trident|msie|opera|konqueror|lynx|links|netsurf|netfront|icab|mosaic";

/// A phone brand that contains "bot".
const EXEMPT_WORDS: &str = "cubot";

/// Classifies user agents as robots or browsers.
#[derive(Debug, Clone)]
pub struct RobotMatcher {
    robot: Regex,
    browser: Regex,
    exempt: Regex,
}

impl RobotMatcher {
    /// `added` and `exempt` are user agent substrings, matched case-insensitively.
    pub fn new(added: &[String], exempt: &[String]) -> Self {
        let any_of = |built_in: &str, configured: &[String]| {
            let pattern =
                configured.iter().fold(built_in.to_owned(), |pattern, part| pattern + "|" + &regex::escape(part));
            RegexBuilder::new(&pattern)
                .case_insensitive(true)
                .size_limit(usize::MAX)
                .build()
                .expect("escaped text is a valid pattern")
        };
        Self {
            robot: any_of(ROBOT_WORDS, added),
            browser: any_of(BROWSER_WORDS, &[]),
            exempt: any_of(EXEMPT_WORDS, exempt),
        }
    }

    /// Unlike [`Self::matches`], this is false for a user agent that is empty or merely not a browser's.
    pub fn names_robot(&self, user_agent: &str) -> bool {
        self.robot.is_match(user_agent) && !self.exempt.is_match(user_agent)
    }

    pub fn matches(&self, user_agent: &str) -> bool {
        (self.robot.is_match(user_agent) || !self.browser.is_match(user_agent)) && !self.exempt.is_match(user_agent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_robots_from_browsers() {
        let robots = RobotMatcher::new(&["CampusScanner".into()], &["ReadingRoomBot".into()]);
        let webkit = |rest| format!("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) {rest}");
        for robot in [
            "",
            "-",
            "curl/8.5",
            "ELB-HealthChecker/2.0",
            "meta-externalagent/1.1",
            &webkit("HeadlessChrome/120"),
            &webkit("campusscanner"),
        ] {
            assert!(robots.matches(robot), "{robot}");
        }
        for person in [webkit("Chrome/120"), webkit("CUBOT KingKong Chrome/99"), webkit("ReadingRoomBot")] {
            assert!(!robots.matches(&person), "{person}");
        }
    }
}

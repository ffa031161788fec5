//! Tells a checker that crashed from one that failed a trial, where both exit with 1.

use std::sync::LazyLock;

use regex::Regex;

/// How each language reports an error that nothing caught. The group is the line that names it.
const REPORTS: &[&str] = &[
    // Python, and its syntax errors, which have no such heading.
    r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)+(\S.*)",
    r#"(?m)^  File ".*", line \d+\n(?:[ \t].*\n)*((?:Syntax|Indentation|Tab)Error.*)"#,
    r"(?m)^  \+ Exception Group Traceback .*\n(?:  \|  .*\n)+  \| (\S.*)",
    // Node, Deno, Bun, Java and .NET.
    r"(?m)^(.*(?:Error|Exception|error:).*)\n(?:.*\n)*?[ \t]+at .*(?::\d+\)?|:line \d+|>\)?)(?: \{)?$",
    // Ruby.
    r"(?m)^\S+:\d+:(?:in .*?':)? (.*\(\S*Error\))$",
    // Go, under `go run`.
    r"(?m)^(panic: .*)\n(?:.*\n)*?goroutine \d+",
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    REPORTS.iter().map(|report| Regex::new(report).expect("the patterns are valid")).collect()
});

/// The error that the program died of, if `stderr` reports one. A failed assertion is a verdict, and so
/// is the summary of a test runner.
pub(super) fn uncaught_error(stderr: &str) -> Option<String> {
    let stderr = stderr.replace("\r\n", "\n");
    if stderr.trim_end().lines().next_back()?.starts_with("FAILED (") {
        return None;
    }
    let error = PATTERNS.iter().find_map(|pattern| pattern.captures_iter(&stderr).last()?.get(1))?.as_str();
    (!error.contains("AssertionError")).then(|| error.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_trace_is_a_crash() {
        for (stderr, error) in [
            (
                "Traceback (most recent call last):\r\n  File \"a.py\", line 1\r\n    x[1]\r\nKeyError: 1",
                "KeyError: 1",
            ),
            (
                "  File \"a.py\", line 1\n    def f(:\n          ^\nSyntaxError: invalid syntax",
                "SyntaxError: invalid syntax",
            ),
            (
                "a.js:1\nx()\n^\n\nReferenceError: x is not defined\n    at f (/a.js:1:1)\n\nNode.js v22.1.0",
                "ReferenceError: x is not defined",
            ),
            (
                "Error: Cannot find module 'b'\nRequire stack:\n- /a.js\n    at load (node:internal/loader:12:15)",
                "Error: Cannot find module 'b'",
            ),
            ("a.rb:1:in '<main>': undefined method 'x' (NameError)", "undefined method 'x' (NameError)"),
            ("panic: no\n\ngoroutine 1 [running]:\nexit status 2", "panic: no"),
        ] {
            assert_eq!(uncaught_error(stderr).as_deref(), Some(error), "{stderr}");
        }
    }

    #[test]
    fn a_reason_or_an_assertion_is_not() {
        for stderr in [
            "",
            "Error: the total is wrong",
            "Traceback (most recent call last):\n  File \"a.py\", line 1\nAssertionError: too curt",
            "AssertionError [ERR_ASSERTION]: too curt\n    at f (/a.js:1:1)",
            "Traceback (most recent call last):\n  File \"t.py\", line 9\nKeyError: 1\n\nRan 1 test\n\nFAILED (errors=1)",
        ] {
            assert_eq!(uncaught_error(stderr), None, "{stderr}");
        }
    }
}

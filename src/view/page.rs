//! Puts the page's sources together as one document that loads nothing else.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

/// Each after those that it imports. They become one script, so their top-level names must differ
/// and each `import` must fit on a line.
const MODULES: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/links.js"),
    include_str!("page/sought.js"),
    include_str!("page/embedded.js"),
    include_str!("page/source.js"),
    include_str!("page/text.js"),
    include_str!("page/messages.js"),
    include_str!("page/findings.js"),
    include_str!("page/timeline.js"),
    include_str!("page/round.js"),
    include_str!("page/place.js"),
    include_str!("page/finder.js"),
    include_str!("page/attributes.js"),
    include_str!("page/trace.js"),
    include_str!("page/kept.js"),
    include_str!("page/causes.js"),
    include_str!("page/diff.js"),
    include_str!("page/notices.js"),
    include_str!("page/replayed.js"),
    include_str!("page/tables.js"),
    include_str!("page/case.js"),
    include_str!("page/grid.js"),
    include_str!("page/run.js"),
    include_str!("page/list.js"),
    include_str!("page/compare.js"),
    include_str!("page/score.js"),
    include_str!("page/main.js"),
];

const STYLES: [&str; 3] =
    [include_str!("page/base.css"), include_str!("page/run.css"), include_str!("page/trace.css")];

/// The whole page. `data` is markup for inert elements that the script reads.
pub fn document(data: &str) -> String {
    let (script, style) = (joined(MODULES), joined(&STYLES));
    let policy = format!(
        "default-src 'none'; script-src {}; style-src {}; img-src data:; connect-src {}; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        hash(&script),
        hash(&style),
        if data.is_empty() { "'self'" } else { "'none'" },
    );
    include_str!("page/index.html")
        .replace("{policy}", &policy)
        .replace("<!-- style -->", &format!("<style>{style}</style>"))
        .replace("<!-- script -->", &format!("{data}<script type=\"module\">{script}</script>"))
}

/// With `\n` line ends whatever the checkout has, since that is the text that a browser hashes.
fn joined(sources: &[&str]) -> String {
    let lines = sources.iter().flat_map(|source| source.lines()).filter(|line| !line.starts_with("import "));
    lines.collect::<Vec<_>>().join("\n")
}

fn hash(text: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)))
}

//! The images and PDFs that cases name, and which of them a dataset's row may name.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::layout::{shown, tidy, unreadable};
use super::sources::Sources;
use crate::chat::Part;
use crate::store::root::SUITES;
use crate::wire::content::{self, PDF};
use crate::yaml::{Node, Problem, Result, Style};

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_SUITE_BYTES: usize = 1 << 30;

/// The media types that providers share, with their extensions.
const KINDS: [(&str, &[&str]); 5] = [
    ("image/png", &["png"]),
    ("image/jpeg", &["jpg", "jpeg"]),
    ("image/gif", &["gif"]),
    ("image/webp", &["webp"]),
    (PDF, &["pdf"]),
];

#[derive(Default)]
pub struct Attachments {
    /// The dataset whose rows are being read.
    pub dataset: Option<PathBuf>,
    read: HashMap<PathBuf, Arc<Part>>,
    bytes: usize,
}

/// What a file is by its first bytes.
fn media_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ if bytes.trim_ascii_start().starts_with(b"%PDF-") => PDF,
        _ => return None,
    })
}

/// The extension of a file that a case could name, if these bytes make one.
pub(crate) fn extension_of(bytes: &[u8]) -> Option<&'static str> {
    let found = media_type(bytes).filter(|_| bytes.len() as u64 <= MAX_FILE_BYTES)?;
    KINDS.iter().find(|(kind, _)| *kind == found).map(|(_, extensions)| extensions[0])
}

/// Whether a path or a URL is plainly that of an image or a PDF.
pub fn is_attachment(written: &str) -> bool {
    let path = written.split('?').next().unwrap_or_default();
    let extension = Path::new(path.trim()).extension().unwrap_or_default();
    written.starts_with("data:")
        || KINDS
            .iter()
            .flat_map(|(_, extensions)| *extensions)
            .any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn is_address(written: &str) -> bool {
    written.starts_with("https://") || written.starts_with("http://")
}

impl Attachments {
    /// Counts one more copy of a part towards the suite's limit.
    pub fn count(&mut self, part: &Part) -> Result<()> {
        self.bytes += part.attachment().map_or(0, |base64| base64.len() / 4 * 3);
        if self.bytes > MAX_SUITE_BYTES {
            let limit = MAX_SUITE_BYTES >> 30;
            return Err(Problem::new(format!(
                "this suite's images and PDFs are over the limit of {limit} GB"
            )));
        }
        Ok(())
    }

    pub fn into_paths(self) -> impl Iterator<Item = PathBuf> {
        self.read.into_keys()
    }

    fn file(&mut self, path: PathBuf) -> Result<Arc<Part>> {
        if let Some(known) = self.read.get(&path) {
            return Ok(Arc::clone(known));
        }
        let part = Arc::new(read_file(&path).map_err(|error| unreadable(&path, &error))?);
        self.count(&part)?;
        self.read.insert(path, Arc::clone(&part));
        Ok(part)
    }
}

fn read_file(path: &Path) -> io::Result<Part> {
    let (about, mut bytes) = (path.metadata()?, Vec::new());
    if !about.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if about.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MB", MAX_FILE_BYTES >> 20)));
    }
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let base64 = BASE64_STANDARD.encode(&bytes);
    match media_type(&bytes) {
        Some(PDF) => {
            Ok(Part::Pdf { name: path.file_name().unwrap_or_default().to_string_lossy().into(), base64 })
        }
        Some(image) => Ok(Part::Image(content::data_url(image, &base64))),
        None if bytes.starts_with(b"version https://git-lfs") => {
            Err(io::Error::other("it is only a pointer of Git LFS; run `git lfs pull`"))
        }
        None => Err(io::Error::other("it is not a PNG, JPEG, GIF or WebP image, nor a PDF")),
    }
}

/// The image or PDF that `source` gives by its path, its address or a `data:` URL.
pub fn read(attachments: &mut Attachments, sources: &Sources, source: &Node) -> Result<Arc<Part>> {
    let written = source.read::<String>()?;
    let part = match (written.trim(), content::split_data_url(written.trim())) {
        (_, Some((PDF, base64))) => Part::Pdf { name: String::new(), base64: base64.into() },
        (url, Some((kind, _))) if kind.starts_with("image/") => Part::Image(url.into()),
        (url, _) if url.starts_with("data:") => {
            return Err(source
                .span
                .problem("a `data:` URL holds an image or a PDF, as `data:image/png;base64,…`"));
        }
        (url, _)
            if is_address(url)
                && url.to_lowercase().split('?').next().is_some_and(|path| path.ends_with(".pdf")) =>
        {
            return Err(source
                .span
                .problem("not every provider fetches a PDF; download it, and give its path"));
        }
        (url, _) if is_address(url) => Part::Image(url.into()),
        (path, _) => {
            let path = match source.style().is_some_and(Style::is_data) {
                true => named_by_row(attachments.dataset.as_deref(), sources, source, path),
                false => Ok(sources.resolve(source.span, path)),
            };
            let part = path.and_then(|path| attachments.file(path));
            return part.map_err(|problem| problem.or_at(source.span));
        }
    };
    Ok(part.into())
}

/// A row's path starts at the dataset or at the suite, and stays in the project, through links too.
fn named_by_row(dataset: Option<&Path>, sources: &Sources, source: &Node, written: &str) -> Result<PathBuf> {
    let outside =
        || Problem::new(format!("`{written}` is outside the project, and a row can name only files in it"));
    let folders = [dataset.and_then(Path::parent), Some(sources.folder(source.span))];
    let mut paths: Vec<PathBuf> =
        folders.into_iter().flatten().map(|folder| tidy(&folder.join(written))).collect();
    paths.dedup();
    paths.retain(|path| path.starts_with(&sources.root));
    let path = match &paths[..] {
        [] => return Err(outside()),
        [one, other] if one.exists() && other.exists() => {
            let [one, other] = [one, other].map(|path| shown(path).display());
            return Err(Problem::new(format!("`{written}` could mean {one} or {other}; rename one")));
        }
        [first, ..] => paths.iter().find(|path| path.exists()).unwrap_or(first),
    };
    let real = path.canonicalize().map_err(|error| unreadable(path, &error))?;
    // `suites/` may itself be a link.
    let mut roots =
        [sources.root.clone(), sources.root.join(SUITES)].into_iter().flat_map(|root| root.canonicalize());
    if roots.any(|root| real.starts_with(root)) { Ok(path.clone()) } else { Err(outside()) }
}

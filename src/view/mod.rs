//! Arrays as one web page that needs no network. The page itself is in `page/`.

mod grid;
mod volume;

use std::path::Path;

use serde_json::{Value, json};

pub(crate) use volume::Volume;

use crate::{Access, Bytes, Data, Result, io};

/// The most bytes of values that a page holds, unless the user says otherwise.
pub(crate) const LIMIT: Bytes = Bytes(32 << 20);

const STYLE: &str = concat!(
    include_str!("page/page.css"),
    include_str!("page/viewer.css"),
    include_str!("page/controls.css"),
    include_str!("page/report.css"),
);

/// The files share one scope, and `main.js` starts the page.
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/volume.js"),
    include_str!("page/orientation.js"),
    include_str!("page/paint.js"),
    include_str!("page/looks.js"),
    include_str!("page/windows.js"),
    include_str!("page/panel.js"),
    include_str!("page/keys.js"),
    include_str!("page/controls.js"),
    include_str!("page/viewer.js"),
    include_str!("page/figures.js"),
    include_str!("page/convergence.js"),
    include_str!("page/report.js"),
    include_str!("page/main.js"),
);

/// What the viewer shows: one volume, or two side by side, with no more than `limit` of values in all.
pub(crate) fn viewer(first: Volume, second: Option<Volume>, limit: Bytes) -> Value {
    let aligned = second
        .as_ref()
        .and_then(|second| second.aligned_with(&first));
    let is_paired = aligned.is_some();
    // There are no figures against a reference of zeros, or with a NaN.
    let comparison = aligned
        .as_ref()
        .and_then(|reference| first.compared_with(reference).ok());
    let volumes = Vec::from_iter([first].into_iter().chain(aligned.or(second)));
    // A pair is thinned alike, so that its difference is still one of the same voxels.
    let most = limit.0 as usize / volumes.iter().map(Volume::element_bytes).sum::<usize>();
    json!({
        "volumes": Vec::from_iter(volumes.iter().map(|volume| volume.to_json(most))),
        "isPaired": is_paired,
        "comparison": comparison,
        "limit": limit.to_string(),
    })
}

/// The page of `clarmor view` for an array with its name, or for two with their difference.
pub fn page((name, data): (&str, &Data), other: Option<(&str, &Data)>) -> String {
    let other = other.map(|(name, data)| Volume::of_file(name, data));
    html(&json!({ "viewer": viewer(Volume::of_file(name, data), other, LIMIT) }))
}

pub(crate) fn write(path: &Path, content: &Value, access: Access) -> Result<()> {
    io::write_whole(path, html(content).as_bytes(), access)
}

/// `content` has a `viewer`, and perhaps what a report adds.
fn html(content: &Value) -> String {
    // No text in the data can end its script element, or open a comment, without a `<`.
    let content = content.to_string().replace('<', "\\u003c");
    format!(
        include_str!("page/page.html"),
        style = STYLE,
        content = content,
        script = SCRIPT
    )
}

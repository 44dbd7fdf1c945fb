//! Files and the clipboard.

use std::time::Duration;

use js_sys::{Array, Uint8Array};
use leptos::prelude::{document, set_timeout, window};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, BlobPropertyBag, File, HtmlAnchorElement, Response, Url};

/// The file's first bytes, and not its text, so that the page decodes a file as the command does.
pub async fn bytes_of(file: &File, most: usize) -> Option<Uint8Array> {
    let start = file.slice_with_f64_and_f64(0.0, most as f64).ok()?;
    Some(Uint8Array::new(&JsFuture::from(start.array_buffer()).await.ok()?))
}

pub fn download(name: &str, media_type: &str, text: &str) {
    let options = BlobPropertyBag::new();
    options.set_type(media_type);
    let blob = Blob::new_with_str_sequence_and_options(&Array::of1(&text.into()), &options);
    let (Ok(url), Ok(anchor)) =
        (blob.and_then(|blob| Url::create_object_url_with_blob(&blob)), document().create_element("a"))
    else {
        return;
    };
    let anchor: HtmlAnchorElement = anchor.unchecked_into();
    anchor.set_href(&url);
    anchor.set_download(name);
    anchor.click();
    set_timeout(move || drop(Url::revoke_object_url(&url)), Duration::from_secs(60));
}

/// A link to it would miss the service worker, and so fail offline.
pub async fn fetch(path: &str) -> Option<String> {
    let response: Response = JsFuture::from(window().fetch_with_str(path)).await.ok()?.unchecked_into();
    JsFuture::from(response.text().ok().filter(|_| response.ok())?).await.ok()?.as_string()
}

/// Whether the clipboard took it. A page served over plain HTTP has no clipboard at all.
pub async fn copy(text: &str) -> bool {
    let clipboard = window().navigator().clipboard();
    !clipboard.is_undefined() && JsFuture::from(clipboard.write_text(text)).await.is_ok()
}

//! Uses the main entry points of parser crates, each under the feature of its name. It prints the same
//! with proxies and without.

#[cfg(any(feature = "serde_yaml", feature = "simd-json"))]
mod formats;
#[cfg(any(feature = "png", feature = "zune-jpeg"))]
mod images;
mod text;

fn main() {
    #[cfg(feature = "serde_yaml")]
    formats::yaml();
    #[cfg(feature = "simd-json")]
    formats::json();
    #[cfg(feature = "png")]
    images::png();
    #[cfg(feature = "zune-jpeg")]
    images::jpeg();
    #[cfg(feature = "httparse")]
    text::http();
    #[cfg(feature = "memchr")]
    text::search();
    #[cfg(feature = "onig")]
    text::highlight();
}

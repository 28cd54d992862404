//! The routes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use pico_args::Arguments;
use tokio::sync::Semaphore;
use wasmify_runtime::Limits;

use crate::codec::Codec;
use crate::http::{self, Capacity, Failure, Fallible};
use crate::picture::Format;

pub const USAGE: &str = "\
Serves an upload page, POST /thumbnail?size=N for PNG, JPEG and WebP, and GET /metrics.

  --memory MIB       of one sandbox; default: 256
  --deadline MS      for one call of a library; default: 3000";

const MAX_UPLOAD: usize = 20 << 20;

/// Bounds the memory of uploads that have no sandbox yet.
static UPLOADS: Semaphore = Semaphore::const_new(128);

pub fn routes(args: &mut Arguments, capacity: Capacity) -> Fallible<Router> {
    let memory: u16 = args.opt_value_from_str("--memory")?.unwrap_or(256);
    let deadline = Duration::from_millis(args.opt_value_from_str("--deadline")?.unwrap_or(3000));
    let limits = Limits::new().memory(usize::from(memory) << 20).deadline(deadline);
    Ok(Router::new()
        .route("/", get(Html(include_str!("upload.html"))))
        .route("/thumbnail", post(thumbnail))
        .route("/metrics", get(async |codec: State<Arc<Codec>>| codec.metrics()))
        .with_state(Arc::new(Codec::new(capacity, limits)?)))
}

async fn thumbnail(
    State(codec): State<Arc<Codec>>,
    Query(query): Query<HashMap<String, String>>,
    body: Body,
) -> Result<impl IntoResponse, Failure> {
    let busy = |_| Failure(StatusCode::SERVICE_UNAVAILABLE, "too many uploads at a time".into());
    let _upload = UPLOADS.try_acquire().map_err(busy)?;
    let file = http::upload(body, MAX_UPLOAD).await?;
    let size = http::number(&query, "size", 1..=1024, 256)?;
    let format = Format::of(&file).ok_or_else(|| {
        Failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, "this is not a PNG, JPEG or WebP file".into())
    })?;
    let webp = Bytes::from_owner(codec.thumbnail(format, file, size).await?);
    Ok(([(header::CONTENT_TYPE, "image/webp"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], webp))
}

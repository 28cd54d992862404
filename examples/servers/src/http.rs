//! What both servers do around their codecs: options, uploads, errors and metrics.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use pico_args::Arguments;
use wasmify_runtime::{Error, ErrorKind, FaultKind, Mpk, PoolOptions, PoolStats};

const UPLOAD_TIME: Duration = Duration::from_secs(30);
const OPTIONS: &str = "\
  --listen ADDRESS   default: 127.0.0.1:3000
  --instances N      sandboxes at a time, for each library; default: 32
  --wait MS          how long a request waits for one before it gets a 503; default: 200
  --mpk MODE         off, auto or required; default: off";

pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// How a server's pools are sized.
pub struct Capacity {
    pub pool: PoolOptions,
    pub wait: Duration,
}

/// Reads the command line, lets `routes` read its own part, and serves until it is killed.
#[tokio::main]
pub async fn serve(
    usage: &str,
    routes: fn(&mut Arguments, Capacity) -> Fallible<Router>,
) -> ExitCode {
    let mut args = Arguments::from_env();
    if args.contains(["-h", "--help"]) {
        println!("{usage}\n  {OPTIONS}");
        return ExitCode::SUCCESS;
    }
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let run = async {
        let address = args.opt_value_from_str("--listen")?;
        let address = address.unwrap_or(SocketAddr::from(([127, 0, 0, 1], 3000)));
        let mpk = args.opt_value_from_fn("--mpk", |mode| match mode {
            "off" => Ok(Mpk::Off),
            "auto" => Ok(Mpk::Auto),
            "required" => Ok(Mpk::Required),
            _ => Err("it is off, auto or required"),
        })?;
        let pool = PoolOptions::new(args.opt_value_from_str("--instances")?.unwrap_or(32));
        let wait = Duration::from_millis(args.opt_value_from_str("--wait")?.unwrap_or(200));
        let router = routes(&mut args, Capacity { pool: pool.mpk(mpk.unwrap_or_default()), wait })?;
        if let Some(unknown) = args.finish().first() {
            Err(format!("{unknown:?} is not an option; try --help"))?;
        }
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
        println!("listening on http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Fallible::Ok(axum::serve(listener, router).await?)
    };
    if let Err(error) = run.await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// A request that gets an error, with a line for its sender.
pub struct Failure(pub StatusCode, pub String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match (error.kind(), error.fault().map(|fault| fault.kind())) {
            (ErrorKind::Library, _) => StatusCode::BAD_REQUEST,
            (ErrorKind::Limit, _) => StatusCode::PAYLOAD_TOO_LARGE,
            (ErrorKind::Full, _) => StatusCode::SERVICE_UNAVAILABLE,
            (_, Some(FaultKind::MemoryLimit | FaultKind::Timeout)) => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            // The library has crashed. Only this request's sandbox is lost.
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let busy =
            matches!(self.0, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS);
        (self.0, busy.then_some([(header::RETRY_AFTER, "1")]), self.1 + "\n").into_response()
    }
}

/// The whole of a request's body, if it comes in time and has at most `max` bytes.
pub async fn upload(body: Body, max: usize) -> Result<Bytes, Failure> {
    match tokio::time::timeout(UPLOAD_TIME, axum::body::to_bytes(body, max)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => {
            let problem = format!("the upload is cut short, or longer than {max} bytes");
            Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, problem))
        }
        Err(_) => Err(Failure(StatusCode::REQUEST_TIMEOUT, "the upload is too slow".into())),
    }
}

/// A number from the query string.
pub fn number<T: FromStr + PartialOrd + Display>(
    query: &HashMap<String, String>,
    name: &str,
    range: RangeInclusive<T>,
    default: T,
) -> Result<T, Failure> {
    let Some(text) = query.get(name) else { return Ok(default) };
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let problem = format!("`{name}` is a number from {} to {}", range.start(), range.end());
        Failure(StatusCode::BAD_REQUEST, problem)
    })
}

/// The pools' counters, in Prometheus's format.
pub fn metrics(pools: &[(&str, PoolStats)]) -> String {
    type Read = fn(&PoolStats) -> u64;
    let metrics: [(&str, Read); 8] = [
        ("live", |stats| stats.live as u64),
        ("waiting", |stats| stats.waiting as u64),
        ("slots", |stats| stats.slots as u64),
        ("instances_total", |stats| stats.instances),
        ("resets_total", |stats| stats.resets),
        ("faults_total", |stats| stats.faults),
        ("waits_total", |stats| stats.waits),
        ("refused_total", |stats| stats.refused),
    ];
    let mut text = String::new();
    for (name, read) in metrics {
        for (pool, stats) in pools {
            let _ = writeln!(text, "sandbox_{name}{{pool=\"{pool}\"}} {}", read(stats));
        }
    }
    text
}

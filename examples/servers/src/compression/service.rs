//! The routes, and what each tenant may use.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use pico_args::Arguments;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::codec::Codec;
use crate::http::{self, Capacity, Failure, Fallible};

pub const USAGE: &str = "\
Serves POST /TENANT/compress?level=N, POST /TENANT/decompress and GET /metrics.
It believes the name in the path, so put it behind whatever authenticates your tenants.

  --tenant NAME:MIB:MS:N   a tenant with MIB of memory and MS of time for a request, and N requests
                           at a time; repeat it for more; default: free:16:250:4 and pro:256:5000:24";

/// One `--tenant`.
struct Plan {
    name: String,
    memory: usize,
    deadline: Duration,
    requests: usize,
}

struct Tenant {
    codec: Codec,
    /// The most bytes of an upload, and of a decompressed result.
    max: usize,
    /// Keeps one tenant from filling the pool.
    requests: Arc<Semaphore>,
}

type Tenants = Arc<HashMap<String, Tenant>>;

/// A result holds its sandbox until it has been sent, so it counts as a request for that long.
struct Reply<T> {
    output: T,
    _request: OwnedSemaphorePermit,
}

pub fn routes(args: &mut Arguments, capacity: Capacity) -> Fallible<Router> {
    let mut plans: Vec<Plan> = args.values_from_str("--tenant")?;
    if plans.is_empty() {
        plans = vec!["free:16:250:4".parse()?, "pro:256:5000:24".parse()?];
    }
    let codec = Codec::new(capacity, plans.iter().map(|plan| plan.memory).max().unwrap_or(0))?;
    let mut tenants = HashMap::new();
    for Plan { name, memory, deadline, requests } in plans {
        let codec = codec.limited(memory, deadline).map_err(|error| format!("{name}: {error}"))?;
        let requests = Arc::new(Semaphore::new(requests));
        tenants.insert(name, Tenant { codec, max: memory / 4, requests });
    }
    let codec = Arc::new(codec);
    Ok(Router::new()
        .route("/{tenant}/compress", post(compress))
        .route("/{tenant}/decompress", post(decompress))
        .route("/metrics", get(move || async move { codec.metrics() }))
        .with_state(Arc::new(tenants)))
}

async fn compress(
    State(tenants): State<Tenants>,
    Path(name): Path<String>,
    Query(query): Query<HashMap<String, String>>,
    body: Body,
) -> Result<Bytes, Failure> {
    let (tenant, _request) = admit(&tenants, &name)?;
    let plain = http::upload(body, tenant.max).await?;
    let output = tenant.codec.compress(plain, http::number(&query, "level", 1..=22, 3)?).await?;
    Ok(Bytes::from_owner(Reply { output, _request }))
}

async fn decompress(
    State(tenants): State<Tenants>,
    Path(name): Path<String>,
    body: Body,
) -> Result<Bytes, Failure> {
    let (tenant, _request) = admit(&tenants, &name)?;
    let packed = http::upload(body, tenant.max).await?;
    let output = tenant.codec.decompress(packed, tenant.max).await?;
    Ok(Bytes::from_owner(Reply { output, _request }))
}

fn admit<'a>(
    tenants: &'a Tenants,
    name: &str,
) -> Result<(&'a Tenant, OwnedSemaphorePermit), Failure> {
    let unknown = || Failure(StatusCode::NOT_FOUND, "there is no such tenant".into());
    let busy = |_| Failure(StatusCode::TOO_MANY_REQUESTS, "too many requests at a time".into());
    let tenant = tenants.get(name).ok_or_else(unknown)?;
    Ok((tenant, tenant.requests.clone().try_acquire_owned().map_err(busy)?))
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Reply<T> {
    fn as_ref(&self) -> &[u8] {
        self.output.as_ref()
    }
}

impl FromStr for Plan {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "a tenant is NAME:MIB:MS:N, with numbers below 65536";
        let [name, memory, deadline, requests] = text.split(':').collect::<Vec<_>>()[..] else {
            return Err(FORM);
        };
        let number = |text: &str| text.parse::<u16>().map_err(|_| FORM);
        Ok(Self {
            name: name.to_owned(),
            memory: usize::from(number(memory)?) << 20,
            deadline: Duration::from_millis(number(deadline)?.into()),
            requests: number(requests)?.into(),
        })
    }
}

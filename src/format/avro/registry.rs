//! A client of the schema registry's REST API.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Client, Identity, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::options::*;
use super::schema::Schema;
use crate::error::{Code, Error, Result};
use crate::keystore::Credentials;
use crate::options::Options;
use crate::permits::reveal;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_REFERENCES: usize = 100;

pub struct Registry {
    /// They are tried in turn.
    urls: Vec<Url>,
    /// As `user:password`.
    login: Option<String>,
    token: Option<String>,
    tls: Credentials,
}

/// Leaves out the secrets.
impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Registry")
    }
}

impl Registry {
    pub fn read(options: &Options) -> Result<Registry> {
        let (prefix, mut urls, mut login) = (&options.prefix, Vec::new(), None);
        for text in options.require(&URL)?.split(',') {
            let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let mut url = url.ok_or_else(|| {
                Code::InvalidOption.with(format!("'{prefix}url' must start with http:// or https://"))
            })?;
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            login =
                url.password().map(|password| format!("{}:{}", decoded(url.username()), decoded(password))).or(login);
            let _ = (url.set_username(""), url.set_password(None));
            urls.push(url);
        }
        let address =
            |url: &Url| format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
        let addresses: Vec<_> = urls.iter().map(address).collect();
        let addresses: Vec<_> = addresses.iter().map(String::as_str).collect();
        let secret = |option| options.get(option)?.map(|text: String| reveal(&text, &addresses)).transpose();
        [&LOGIN_SOURCE, &TOKEN_SOURCE].into_iter().try_for_each(|source| options.get(source).map(drop))?;
        Ok(Registry {
            login: secret(&LOGIN)?.or(login),
            token: secret(&TOKEN)?,
            tls: Credentials::read(&options.under("ssl."), &addresses)?,
            urls,
        })
    }

    pub fn schema(&self, id: u32) -> Result<Arc<Schema>> {
        let unknown = || Code::BadData.with(format!("the schema registry has no schema {id}"));
        let found = self.call(&["schemas", "ids", &id.to_string()], None)?.ok_or_else(unknown)?;
        if let Some(kind) = found["schemaType"].as_str().filter(|kind| *kind != "AVRO") {
            return Err(Code::BadData.with(format!("schema {id} is {kind}, and not Avro")));
        }
        let mut references = Vec::new();
        self.gather(&found, &mut Vec::new(), &mut references)?;
        Schema::parse(found["schema"].as_str().unwrap_or_default(), &references)
    }

    /// Adds the texts of the schemas that one refers to, each after those that it needs.
    fn gather(&self, schema: &Value, seen: &mut Vec<Value>, texts: &mut Vec<String>) -> Result<()> {
        for reference in schema["references"].as_array().into_iter().flatten() {
            if seen.contains(reference) {
                continue;
            }
            if seen.len() == MAX_REFERENCES {
                return Err(Code::External.with(format!("a schema refers to more than {MAX_REFERENCES} others")));
            }
            seen.push(reference.clone());
            let (subject, version) =
                (reference["subject"].as_str().unwrap_or_default(), reference["version"].to_string());
            let lost = || Code::External.with(format!("the schema registry has no version {version} of {subject}"));
            let found = self.call(&["subjects", subject, "versions", &version], None)?.ok_or_else(lost)?;
            self.gather(&found, seen, texts)?;
            texts.push(found["schema"].as_str().unwrap_or_default().to_owned());
        }
        Ok(())
    }

    /// Gives the schema's id, whether or not it is new.
    pub fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        let answer = self.call(&["subjects", subject, "versions"], Some(json!({"schema": schema})))?;
        let id = answer.and_then(|answer| answer["id"].as_u64()?.try_into().ok());
        id.ok_or_else(|| Code::External.with(format!("the schema registry gave no id for the subject {subject}")))
    }

    /// `None` if the registry does not know the thing. It has a thread of its own, so that any thread can wait for it.
    fn call(&self, path: &[&str], body: Option<Value>) -> Result<Option<Value>> {
        let ask_each = || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::no_thread)?;
            let mut outcome = Ok(None);
            for url in &self.urls {
                outcome = runtime.block_on(self.ask(url, path, body.as_ref()));
                if !outcome.as_ref().is_err_and(|error| error.code == Code::Unavailable) {
                    break;
                }
            }
            outcome
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, ask_each).map_err(Error::no_thread)?;
            thread.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
        })
    }

    fn client(&self) -> reqwest::Result<Client> {
        crate::store::install_tls_provider();
        // A redirect would take a secret to a host that it is not meant for.
        let mut client = Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        match &self.tls.trusted {
            Some(trusted) => client = client.tls_certs_only(Certificate::from_pem_bundle(trusted.as_bytes())?),
            None if self.urls.iter().all(|url| url.scheme() == "http") => client = client.tls_certs_only([]),
            None => {}
        }
        if let Some((chain, key)) = &self.tls.identity {
            client = client.identity(Identity::from_pem(format!("{chain}{key}").as_bytes())?);
        }
        client.build()
    }

    async fn ask(&self, base: &Url, path: &[&str], body: Option<&Value>) -> Result<Option<Value>> {
        let unreachable = |cause: reqwest::Error| {
            let root = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source()).last();
            Code::Unavailable.with(format!("cannot reach the schema registry at {base}: {}", root.unwrap_or(&cause)))
        };
        let (client, mut url) = (self.client().map_err(unreachable)?, base.clone());
        url.path_segments_mut().into_iter().for_each(|mut segments| _ = segments.pop_if_empty().extend(path));
        let mut request = match body {
            Some(body) => client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).body(body.to_string()),
            None => client.get(url),
        };
        if let Some(login) = &self.login {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            request = request.basic_auth(user, Some(password));
        } else if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let (mut response, mut text) =
            (request.header(ACCEPT, MEDIA_TYPE).send().await.map_err(unreachable)?, Vec::new());
        while text.len() <= MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(unreachable)?
        {
            text.extend_from_slice(&chunk);
        }
        let (status, answer) = (response.status(), serde_json::from_slice::<Value>(&text).unwrap_or_default());
        let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        match status {
            _ if status.is_success() && answer.is_object() => Ok(Some(answer)),
            // A wrong URL is also not found, and must not make every message a bad one.
            StatusCode::NOT_FOUND if answer["error_code"].as_u64().is_some_and(|code| code / 100 == 404) => Ok(None),
            _ => Err(if may_pass { Code::Unavailable } else { Code::External }.with(format!(
                "the schema registry at {base} answered {status}: {}",
                answer["message"].as_str().unwrap_or("it is not the answer of a registry")
            ))),
        }
    }
}

//! A source's URL, headers and credentials, for a protocol library that sends its own requests.

use reqwest::Url;

use super::{HttpSource, Request};
use crate::runtime::{CallContext, CallError};

impl HttpSource {
    /// Returns the source's URL, and a request that has its headers and `auth`.
    pub async fn authenticate_base_request(
        &self,
        call: &CallContext,
    ) -> Result<(Url, Request), CallError> {
        let mut request = Request::new("POST", "")?;
        self.add_headers(&mut request, &call.scope)?;
        let request = self.apply_credentials(call, request, &[]).await?;
        Ok((request.resolve_url(&self.resolve_base_url(call, &request)?)?, request))
    }
}

//! The size of a page, which is the same for every list.

use super::error::ApiError;
use super::json::{Code, DEFAULT_PAGE, MAX_PAGE};

/// How many items a request's `limit` asks for.
pub(super) fn size(limit: Option<impl TryInto<u32>>) -> Result<u32, ApiError> {
    let size = limit.map_or(Some(DEFAULT_PAGE), |limit| limit.try_into().ok());
    size.filter(|size| (1..=MAX_PAGE).contains(size)).ok_or_else(|| {
        ApiError::new(Code::BadRequest, format!("limit must be from 1 to {MAX_PAGE}"))
    })
}

/// Up to `size` of `items` from the position `from`, and where the next page starts, if any does.
pub(super) fn cut<T>(
    items: impl IntoIterator<Item = T>,
    from: u32,
    size: u32,
) -> (Vec<T>, Option<u32>) {
    let mut rest = items.into_iter().skip(from as usize);
    let page = rest.by_ref().take(size as usize).collect();
    (page, rest.next().map(|_| from + size))
}

//! Delivers an oversized list in pages of whole rows.

use super::embedded::{EmbeddedJson, get_block_text, get_wrapped_text};
use super::notice::{PAGE_NOTICE_KEY, format_page_notice, format_text_block};
use crate::wire::json::{Edits, Kind, Value};

/// Bounds the memory for row offsets.
const MAX_PAGE_ROWS: usize = 100_000;

/// The page that a call requests.
#[derive(Clone, Copy)]
pub struct PageRequest {
    /// The index of the first row.
    pub offset: usize,
    pub max_bytes: usize,
    /// True if the client accepts a notice in `structuredContent`.
    pub has_relaxed_schema: bool,
}

/// Returns the longest page of `result` that fits `request.max_bytes` after `encode`, but at least
/// one row. Returns `None` if `result` is not mostly a list, or fits without paging.
pub fn select_page<T>(
    result: Value<'_>,
    request: PageRequest,
    encode: impl Fn(Vec<u8>) -> (Vec<u8>, T),
) -> Option<(Vec<u8>, T)> {
    if request.offset == 0 && result.span().len() <= request.max_bytes {
        return None;
    }
    let mut pager = Pager::new(result, request)?;
    if request.offset >= pager.row_count {
        // The list has become shorter since the last page. The notice gives the actual range.
        pager = Pager::new(result, PageRequest { offset: pager.row_count - 1, ..request })?;
    }
    let available = (pager.row_count - pager.request.offset).min(MAX_PAGE_ROWS);
    let (mut fitting, mut too_many) = (1, None::<usize>);
    let mut page = encode(pager.render(fitting));
    // The size after compaction is known only by encoding, so the row count is doubled and then
    // bisected to within a sixteenth. The work depends on `max_bytes`, not on the list's length.
    loop {
        let candidate = match too_many {
            None => available.min(fitting * 2),
            Some(too_many) if too_many - fitting > fitting / 16 => fitting.midpoint(too_many),
            Some(_) => fitting,
        };
        if candidate == fitting {
            return (!pager.is_whole_list(fitting)).then_some(page);
        }
        match encode(pager.render(candidate)) {
            larger if larger.0.len() <= request.max_bytes => (page, fitting) = (larger, candidate),
            _ => too_many = Some(candidate),
        }
    }
}

/// The rows of one copy of the list, as offsets in the message.
struct RowOffsets {
    row_count: usize,
    /// The start of the first row, the start of the page, the end of each row that the page may
    /// hold, and the end of the last row.
    offsets: Vec<u32>,
}

impl RowOffsets {
    fn new<'a>(rows: impl Iterator<Item = Value<'a>>, page_offset: usize) -> Self {
        let (mut offsets, mut row_count, mut end) = (Vec::new(), 0, 0);
        for span in rows.map(Value::span) {
            offsets.extend((row_count == 0).then_some(span.start as u32));
            offsets.extend((row_count == page_offset).then_some(span.start as u32));
            end = span.end as u32;
            let is_on_page =
                row_count.checked_sub(page_offset).is_some_and(|it| it < MAX_PAGE_ROWS);
            offsets.extend(is_on_page.then_some(end));
            row_count += 1;
        }
        offsets.push(end);
        Self { row_count, offsets }
    }

    /// Finds the array that makes up most of `root`.
    fn find_in_value<'a>(root: Value<'a>, page_offset: usize) -> Option<Self> {
        let get_largest_member = |object: &Value<'a>| {
            object.members().map(|member| member.value).max_by_key(|value| value.span().len())
        };
        let list = std::iter::successors(Some(root), get_largest_member).last()?;
        (list.kind() == Kind::Array && list.span().len() > root.span().len() / 2)
            .then(|| Self::new(list.items(), page_offset))
    }

    fn find_in_string(string: Value<'_>, page_offset: usize) -> Option<Self> {
        let text = string.text()?;
        let json = EmbeddedJson::find(&text)?;
        let mut rows = Self::find_in_value(json.document.root(), page_offset)?;
        (rows.row_count > 0).then(|| json.map_to_message(string, &mut rows.offsets))?;
        Some(rows)
    }

    fn remove_other_rows(&self, page_row_count: usize, edits: &mut Edits) -> Option<()> {
        let (&list_start, &list_end) = self.offsets.first().zip(self.offsets.last())?;
        let (&page_start, &page_end) =
            self.offsets.get(1).zip(self.offsets.get(1 + page_row_count))?;
        let spans = [list_start..page_start, page_end..list_end];
        edits.delete(spans.into_iter().map(|span| span.start as usize..span.end as usize));
        Some(())
    }
}

/// Renders pages of one result. Every copy of the list contains the same rows.
struct Pager<'a> {
    result: Value<'a>,
    request: PageRequest,
    row_count: usize,
    copies: Vec<RowOffsets>,
    content: Value<'a>,
    /// The `structuredContent`, if it is paged and accepts a notice.
    structured: Option<Value<'a>>,
}

impl<'a> Pager<'a> {
    fn new(result: Value<'a>, request: PageRequest) -> Option<Self> {
        let content = result.get("content").filter(|content| content.kind() == Kind::Array)?;
        let has_json = |block: &Value<'_>| {
            let text = get_block_text(*block).and_then(Value::text);
            text.is_some_and(|text| EmbeddedJson::find(&text).is_some())
        };
        // Several JSON blocks in a row are a list with one block per item.
        let json_blocks = content.items().skip_while(|it| !has_json(it)).take_while(has_json);
        let blocks = RowOffsets::new(json_blocks, request.offset);
        let in_text = match blocks.row_count {
            0 => None,
            1 => {
                let mut strings = content.items().filter_map(get_block_text);
                strings.find_map(|string| RowOffsets::find_in_string(string, request.offset))
            }
            // A block that is nearly all of `content` holds the list; the others are metadata.
            _ => (content.items().filter_map(get_block_text))
                .find(|string| string.span().len() > content.span().len() / 10 * 9)
                .and_then(|string| RowOffsets::find_in_string(string, request.offset))
                .or(Some(blocks)),
        };
        let structured = result.get("structuredContent");
        let in_structured = structured.and_then(|structured| match get_wrapped_text(structured) {
            Some(string) => RowOffsets::find_in_string(string, request.offset),
            None => RowOffsets::find_in_value(structured, request.offset),
        });
        let row_count = in_text.as_ref().or(in_structured.as_ref())?.row_count;
        let in_structured = in_structured.filter(|rows| rows.row_count == row_count);
        let accepts_notice = |structured: &Value<'_>| {
            request.has_relaxed_schema
                && in_structured.is_some()
                && structured.kind() == Kind::Object
        };
        let structured = structured.filter(accepts_notice);
        let copies: Vec<RowOffsets> = in_text.into_iter().chain(in_structured).collect();
        let row_bytes: usize = (copies.iter())
            .filter_map(|copy| Some((copy.offsets.last()? - copy.offsets.first()?) as usize))
            .sum();
        // No page fits if the bytes outside the rows already exceed `max_bytes`.
        if result.span().len().saturating_sub(row_bytes) > request.max_bytes {
            return None;
        }
        (row_count > 1).then_some(Self { result, request, row_count, copies, content, structured })
    }

    fn is_whole_list(&self, page_row_count: usize) -> bool {
        page_row_count == self.row_count
    }

    fn render(&self, page_row_count: usize) -> Vec<u8> {
        if self.is_whole_list(page_row_count) {
            return self.result.raw().to_vec();
        }
        let mut edits = Edits::default();
        for copy in &self.copies {
            copy.remove_other_rows(page_row_count, &mut edits);
        }
        let notice = format_page_notice(self.request.offset, page_row_count, self.row_count);
        edits.append(self.content, &format_text_block(&notice));
        if let Some(structured) = self.structured {
            let key = format!(r#""{PAGE_NOTICE_KEY}":"#);
            edits.append(structured, &[key.as_bytes(), &notice].concat());
        }
        edits.apply_to_value(self.result)
    }
}

//! A synthetic result for each built-in pack, in the shape of its API.

use serde_json::{Value as Json, json};

pub struct Sample {
    pub tool: &'static str,
    pub body: Json,
    /// JSON pointers: fields of the basic result, further fields that a write needs, a field that is
    /// delivered only on demand, and noise.
    pub kept: &'static [&'static str],
    pub required_for_write: &'static [&'static str],
    pub on_demand: &'static str,
    pub noise: &'static str,
}

const PROSE: &str = "Exports of more than ten thousand rows time out after thirty seconds, in \
    every region, and have done so since the query was moved to the new cluster last spring.";
const LINK: &str = "https://api.example.com/rest/v3/things/1/of/some/kind?size=48";

pub fn build_samples() -> Vec<Sample> {
    vec![
        build_jira_sample(),
        build_flat_jira_sample(),
        build_github_sample(),
        build_notion_sample(),
        build_confluence_sample(),
        build_hubspot_sample(),
        build_salesforce_sample(),
        build_coda_sample(),
        build_slack_sample(),
        build_gitlab_sample(),
        build_zendesk_sample(),
    ]
}

fn build_jira_sample() -> Sample {
    let user = json!({"accountId": "a1", "displayName": "Ada", "avatarUrls": {"48x48": LINK}});
    Sample {
        tool: "searchJiraIssuesUsingJql",
        body: json!({"nextPageToken": "p2", "issues": [{"id": "1", "key": "A-1", "self": LINK, "fields": {
            "summary": "Exports", "assignee": null, "reporter": user, "customfield_1": 5,
            "description": {"type": "doc", "content": [{"type": "text", "text": PROSE, "self": 1}]},
            "priority": {"id": "3", "name": "High", "iconUrl": LINK},
            "comment": {"comments": [{"id": "9", "author": user, "body": PROSE}]},
        }}]}),
        kept: &[
            "/nextPageToken",
            "/issues/0/fields/assignee",
            "/issues/0/fields/description",
            "/issues/0/fields/reporter/accountId",
        ],
        required_for_write: &["/issues/0/fields/priority/id", "/issues/0/fields/customfield_1"],
        on_demand: "/issues/0/fields/comment",
        noise: "/issues/0/fields/reporter/avatarUrls",
    }
}

fn build_flat_jira_sample() -> Sample {
    Sample {
        tool: "jira_get_issue",
        body: json!({"id": "1", "key": "A-1", "summary": "Exports", "issue_type": {"name": "Bug"},
            "assignee": {"display_name": "Ada", "email": "ada@example.com", "avatar_url": LINK},
            "changelogs": [{"items": [{"field": "description", "from_string": PROSE}]}]}),
        kept: &["/key", "/issue_type", "/assignee/display_name"],
        required_for_write: &["/assignee/email"],
        on_demand: "/changelogs",
        noise: "/assignee/avatar_url",
    }
}

fn build_github_sample() -> Sample {
    let user =
        json!({"login": "ada", "id": 7, "node_id": "U_7", "avatar_url": LINK, "repos_url": LINK});
    Sample {
        tool: "search_issues",
        body: json!({"total_count": 1, "items": [{"url": LINK, "repository_url": LINK, "labels_url": LINK,
            "id": 99, "node_id": "I_99", "number": 4, "title": "Exports", "body": PROSE, "user": user,
            "labels": [{"id": 5, "name": "bug", "color": "red", "description": PROSE}],
            "reactions": {"url": LINK, "total_count": 2, "+1": 2}}]}),
        kept: &["/total_count", "/items/0/body", "/items/0/user/login", "/items/0/labels/0/name"],
        required_for_write: &["/items/0/id", "/items/0/node_id"],
        on_demand: "/items/0/reactions",
        noise: "/items/0/user/repos_url",
    }
}

fn build_notion_sample() -> Sample {
    let annotations = json!({"bold": true, "italic": false, "code": false, "color": "default"});
    let text = json!([{"type": "text", "text": {"content": PROSE, "link": null},
        "annotations": annotations, "plain_text": PROSE, "href": null},
        {"type": "text", "text": {"content": "docs", "link": {"url": LINK}}, "plain_text": "docs", "href": LINK}]);
    Sample {
        tool: "API-retrieve-a-page",
        body: json!({"object": "page", "id": "p1", "request_id": "r1", "parent": {"page_id": "p0"},
            "properties": {"parent": {"id": "a", "type": "rich_text", "rich_text": text},
                "request_id": {"id": "b", "type": "number", "number": 0}}}),
        kept: &[
            "/id",
            "/properties/parent/rich_text/0/plain_text",
            "/properties/parent/rich_text/0/annotations/bold",
            "/properties/parent/rich_text/1/text",
            "/properties/request_id/number",
        ],
        required_for_write: &["/properties"],
        on_demand: "/parent",
        noise: "/request_id",
    }
}

fn build_confluence_sample() -> Sample {
    Sample {
        tool: "getConfluencePage",
        body: json!({"id": "1", "type": "page", "status": "current", "title": "Exports",
            "body": {"storage": {"value": PROSE, "representation": "storage"}},
            "version": {"number": 4, "message": PROSE, "by": {"displayName": "Ada", "accountId": "a1"}},
            "ancestors": [{"id": "0", "title": PROSE}], "space": {"id": 3, "key": "DOC"}, "_expandable": {"history": LINK},
            "_links": {"webui": "/pages/1", "self": LINK}}),
        kept: &[
            "/body",
            "/version/number",
            "/version/by/displayName",
            "/space/key",
            "/_links/webui",
        ],
        required_for_write: &["/space/id"],
        on_demand: "/ancestors",
        noise: "/_expandable",
    }
}

fn build_hubspot_sample() -> Sample {
    let property = |value| json!({"value": value, "timestamp": 1, "versions": [{"value": PROSE}]});
    Sample {
        tool: "crm_get_object",
        body: json!({"portalId": 6, "dealId": 3, "associations": {"associatedVids": [1]},
            "properties": {"amount": property("900"), "versions": property("2")}}),
        kept: &[
            "/dealId",
            "/associations",
            "/properties/amount/value",
            "/properties/versions/value",
        ],
        required_for_write: &["/portalId"],
        on_demand: "/properties/amount/versions",
        noise: "",
    }
}

fn build_salesforce_sample() -> Sample {
    let attributes = json!({"type": "Account", "url": "/services/data/v60.0/sobjects/Account/001"});
    Sample {
        tool: "run_soql_query",
        body: json!({"done": true, "records": [{"attributes": attributes, "Id": "001", "Name": "Example",
            "Fax__c": null, "PhotoUrl": LINK, "BillingStreet": PROSE, "CreatedDate": "2026-01-01",
            "Parent": {"attributes": attributes, "Name": "Holding"}}]}),
        kept: &["/done", "/records/0/Id", "/records/0/Fax__c", "/records/0/Parent/Name"],
        required_for_write: &["/records/0/Parent/attributes/url"],
        on_demand: "/records/0/BillingStreet",
        noise: "/records/0/PhotoUrl",
    }
}

fn build_coda_sample() -> Sample {
    Sample {
        tool: "list_rows",
        body: json!({"next_page_token": "p2", "items": [{"id": "i-1", "type": "row", "href": LINK,
            "browser_link": LINK, "created_at": "2026-01-01T10:00:00Z", "updated_at": "2026-01-02T10:00:00Z",
            "created_by": {"name": "Ada", "note": PROSE}, "values": {"href": LINK, "created_at": "today"}}]}),
        kept: &["/next_page_token", "/items/0/id", "/items/0/values"],
        required_for_write: &["/items/0/updated_at"],
        on_demand: "/items/0/created_by",
        noise: "/items/0/href",
    }
}

fn build_slack_sample() -> Sample {
    Sample {
        tool: "slack_get_users",
        body: json!({"ok": true, "members": [{"id": "U1", "team_id": "T1", "name": "ada", "is_admin": true,
            "is_owner": false, "is_restricted": false, "is_bot": false, "tz_label": "Central European Time",
            "tz_offset": 3600, "has_2fa": true, "color": "9f69e7", "is_primary_owner": false,
            "profile": {"real_name": "Ada", "real_name_normalized": "Ada", "image_48": LINK}}]}),
        kept: &["/members/0/id", "/members/0/is_admin", "/members/0/profile/real_name"],
        required_for_write: &["/members/0/team_id"],
        on_demand: "/members/0/tz_label",
        noise: "/members/0/profile/image_48",
    }
}

fn build_gitlab_sample() -> Sample {
    Sample {
        tool: "list_issues",
        body: json!([{"id": 41, "iid": 1, "project_id": 4, "title": "Exports", "description": PROSE,
            "author": {"id": 1, "username": "ada", "avatar_url": LINK, "web_url": LINK},
            "time_stats": {"time_estimate": 60, "total_time_spent": 0},
            "_links": {"self": LINK, "closed_as_duplicate_of": LINK}}]),
        kept: &[
            "/0/iid",
            "/0/project_id",
            "/0/description",
            "/0/author/username",
            "/0/_links/closed_as_duplicate_of",
        ],
        required_for_write: &["/0/author/id"],
        on_demand: "/0/time_stats",
        noise: "/0/_links/self",
    }
}

fn build_zendesk_sample() -> Sample {
    Sample {
        tool: "get_ticket",
        body: json!({"ticket": {"url": LINK, "id": 2, "subject": "Exports", "raw_subject": "{{dc.exports}}",
            "requester_id": 7, "submitter_id": 7, "brand_id": 3, "updated_at": "2026-01-02T10:00:00Z",
            "custom_fields": [{"id": 1, "value": PROSE}]}}),
        kept: &["/ticket/id", "/ticket/raw_subject", "/ticket/requester_id", "/ticket/updated_at"],
        required_for_write: &["/ticket/brand_id"],
        on_demand: "/ticket/custom_fields",
        noise: "/ticket/url",
    }
}

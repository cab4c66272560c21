# GitLab's REST objects.
tools: [gitlab_search]

everyday: [
  gitlab, GitLab, repo, repository, project, merge request, mr, bug, problem, label, labelled,
  labeled, author, opened, reported, created, merged, draft, milestone, default branch, star, say,
  clone, merge,
]

when:
  flags: ["*", details]
  urls: ["*", details]
  pipeline_details: ["*", details, history]
  milestone_details: ["*", details, milestone]
  statistics: ["*", details, size, big]
  ids: ["*"]
  contact: ["*"]
  settings: ["*", permissions]
  permissions: ["*", own, owner]
  time_tracking: ["*", time]

objects:
  # An issue or a merge request.
  - object: gitlab-issue
    tools: [
      get_issue, list_issues, my_issues, get_merge_request, list_merge_requests, list_issue_links,
      get_merge_request_details,
    ]
    summary: title, description, state, people, labels, dates, branches, pipeline status, link
    shapes: [[iid, project_id, title, author]]
    keep: [
      iid, project_id, title, description, state, labels, due_date, web_url, source_branch,
      target_branch, detailed_merge_status, has_conflicts, created_at, updated_at,
    ]
    holds:
      user: [author, assignee, assignees, reviewers, closed_by, merged_by, merge_user]
      milestone: [milestone, iteration]
      gitlab-pipeline: [pipeline, head_pipeline]
    on_demand:
      time_tracking: { fields: [time_stats] }
      settings:
        fields: [
          allow_collaboration, allow_maintainer_to_push, force_remove_source_branch,
          should_remove_source_branch, squash, squash_on_merge,
        ]
      pipeline_details: { fields: [latest_build_started_at, latest_build_finished_at] }
      ids: { fields: [id, references.short, references.relative, diff_refs] }
      flags:
        fields: [
          subscribed, imported=false, imported_from=none, confidential=false,
          discussion_locked=empty, merge_user==merged_by, work_in_progress==draft,
          moved_to_id=empty, service_desk_reply_to=empty, first_deployed_to_production_at=empty,
        ]
    # `_links.closed_as_duplicate_of` is the only field that names the original.
    noise: [_links=empty, _links.closed_as_duplicate_of=empty]
    noise_if_scalar: [_links.self, _links.notes, _links.award_emoji, _links.project]

  - object: gitlab-note
    tools: [mr_discussions, list_issue_discussions, get_merge_request_notes]
    summary: text, author, dates, position
    shapes: [[noteable_type, body], [noteable_type, noteable_id]]
    keep: [id, body, created_at, resolved, position]
    everyday: [comment, note, discussion, thread, review]
    holds:
      user: [author, resolved_by]
    on_demand:
      ids: { fields: [noteable_id, noteable_iid, noteable_type, project_id] }
      flags:
        fields: [
          attachment=empty, system=false, confidential=false,
          internal=false, imported=false, imported_from=none, commands_changes=empty,
        ]

  - object: gitlab-pipeline
    tools: [get_merge_request_pipelines, list_pipelines, get_pipeline]
    summary: status, ref, user, dates, link
    shapes: [[sha, ref, status, web_url]]
    keep: [id, status, ref, sha, web_url]
    everyday: [pipeline, build, failed, passed]
    holds:
      user: [user]
    on_demand:
      pipeline_details: { fields: [detailed_status, before_sha, tag=false, yaml_errors=empty] }

  - object: gitlab-project
    tools: [get_project, list_projects, list_group_projects, search_repositories]
    summary: name, description, owner, visibility, counts, dates, web and clone links
    shapes: [[path_with_namespace, name_with_namespace], [path_with_namespace, web_url]]
    keep: [
      id, name, path_with_namespace, description, web_url, default_branch, visibility, topics,
      star_count, forks_count, open_issues_count, archived, last_activity_at, ssh_url_to_repo,
      http_url_to_repo,
    ]
    holds:
      user: [owner]
    on_demand:
      permissions: { fields: [permissions, shared_with_groups] }
      settings:
        fields: [
          "*_access_level", "*_enabled", "*_template", ci_*, allow_*, only_allow_*, auto_devops_*,
          build_*, mirror*, import_*, runner*, container_expiration_policy,
          container_registry_image_prefix, merge_method, squash_option, suggestion_commit_message,
          remove_source_branch_after_merge, resolve_outdated_diff_discussions,
          autoclose_referenced_issues, keep_latest_artifact, auto_cancel_pending_pipelines,
          restrict_user_defined_variables, enforce_auth_checks_on_uploads, public_jobs,
          repository_storage, repository_object_format, emails_disabled,
        ]
      statistics: { fields: [statistics] }
      urls: { fields: [readme_url, namespace.web_url] }
      flags: { fields: [description_html, tag_list==topics] }
      avatars: { fields: [avatar_url] }
    noise: [_links]
    noise_if_scalar: [namespace.avatar_url]

parts:
  - object: user
    keep: [username, name]
    on_demand:
      ids: { fields: [id] }
      contact: { fields: [email, public_email] }
      urls: { fields: [web_url] }
      flags: { fields: [state=active, locked=false, created_at] }
      avatars: { fields: [avatar_url] }

  - object: milestone
    keep: [title, due_date, state]
    on_demand:
      ids: { fields: [id, iid, project_id, group_id] }
      milestone_details: { fields: [description, created_at, updated_at, web_url] }

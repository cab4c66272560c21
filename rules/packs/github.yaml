# GitHub's REST objects, whole or as the official server cuts them down. Tools that return a file's
# contents or a log are left out on purpose.

everyday: [
  github, GitHub, repo, repository, project, codebase, pull request, pr, bug, bug report, report,
  problem, request, commit, committed, commit message, commit log, label, labelled, labeled, tagged,
  author, authored, opened, filed, reported, reporter, created, merged, draft, language, written in,
  star, starred, default branch, sha, hash, say, made, landed, milestone, people, recent change,
  latest change, last few, last commit, commit history, raised, submitted, wrong, feature request,
  proposed, propose, proposing, complaint, complaining, reporting, wrote, who wrote, who made,
  pushed, latest push, most recent change, newest change, git log, went in, library, software,
  program, tool, code, used for, built with, programming language, introduce, introduction, intro,
  defect, went into,
]

when:
  committer: [
    "*", details, who committed, committed by, who pushed, pushed by, who landed,
  ]
  parents: ["*", details, links]
  patches: ["*", patch, diff, code, line]
  urls: [
    "*", details, links, which repo, what repo, which repository, what repository, which project,
    what project, by repo, by repository, by project, per repo, group by repo, group by project,
  ]
  label_details: ["*", details, label for]
  milestone_details: ["*", details, milestone]
  flags: ["*", details, a person]
  uploaders: ["*", details]
  signature: ["*"]
  ids: ["*"]
  contact: ["*"]
  reactions: [
    "*", top, rank, ranked, want, important, importance, do first, fix first, priority,
    how many people,
  ]
  repository_details: ["*", branches, links, repo, repository, project, code, language,
    it from, this from]
  permissions: ["*", manage, managing, managed by, in charge, responsible, own, owner]
  clone: ["*", links, code, git, ssh, https, checkout, download, remote]
  settings: ["*", permissions]

objects:
  - object: github-issue
    tools: [
      issue_read, issue_dependency_read, pull_request_read, list_issues, list_pull_requests,
      search_issues, search_pull_requests, get_issue, get_pull_request,
    ]
    summary: title, state, body, people, labels, dates, counts, branches, link
    shapes: [
      [repository_url, labels_url], [diff_url, patch_url, issue_url],
      [number, title, author_association], [number, title, node_id, user],
      [number, title, user.profile_url],
    ]
    like: [resource]
    keep: [
      number, title, state, body, html_url, comments, created_at, updated_at, head.ref, base.ref,
      merged, merged_at, pull_request.merged_at,
    ]
    holds:
      user: [
        user, assignee, assignees, closed_by, merged_by, requested_reviewers, head.user, base.user,
        auto_merge.enabled_by,
      ]
      label: [labels]
      milestone: [milestone]
      repository: [repository, head.repo, base.repo]
      resource: [requested_teams, pull_request, reactions, type]
      app: [performed_via_github_app]
    on_demand:
      ids: { fields: [id] }
      reactions: { fields: [reactions] }
      repository_details: { fields: [head.repo, base.repo, head.user, base.user] }
      urls:
        fields: [
          diff_url, patch_url, pull_request.diff_url, pull_request.patch_url, pull_request.html_url,
          repository_url,
        ]
      flags:
        fields: [
          author_association=NONE, locked=false, active_lock_reason=empty, performed_via_github_app,
          score, closed_at=empty, closed_by=empty, state_reason=empty, draft=false,
          auto_merge=empty,
        ]
    noise: [_links]
    noise_if_scalar: [
      labels_url, comments_url, events_url, timeline_url, issue_url, commits_url,
      review_comments_url, review_comment_url, statuses_url,
    ]

  # A comment on an issue, a commit or a line, or a review.
  - object: github-comment
    tools: [
      issue_read, pull_request_read, get_issue_comments, get_pull_request_comments,
      get_pull_request_reviews,
    ]
    summary: comments with author, date, code location, link
    shapes: [
      [issue_url, body, author_association], [diff_hunk, path], [pull_request_url, body, user],
      [commit_id, body, html_url, user], [body, html_url, user.profile_url],
    ]
    like: [resource]
    keep: [id, body, path, line, diff_hunk, state, html_url, created_at, in_reply_to_id]
    everyday: [comment, review, discussion, thread]
    holds:
      user: [user]
      resource: [reactions]
      app: [performed_via_github_app]
    on_demand:
      reactions: { fields: [reactions] }
      urls: { fields: [issue_url, pull_request_url] }
      flags:
        fields: [
          author_association=NONE, performed_via_github_app, original_commit_id==commit_id,
          original_line==line, original_start_line==start_line, original_position==position,
        ]
    noise: [_links]

  - object: github-event
    shapes: [[event, actor, node_id, commit_url]]
    like: [resource]
    keep: [id, event, commit_id, created_at]
    holds:
      user: [actor, assignee, assigner, review_requester, requested_reviewer]
      github-issue: [issue]
      app: [performed_via_github_app]
    on_demand:
      flags: { fields: [performed_via_github_app] }

  - object: github-commit
    tools: [pull_request_read, search_commits, get_commit, list_commits]
    summary: commits with message, author, date, link, changed file names
    shapes: [[sha, commit.message, html_url]]
    like: [resource]
    keep: [sha, commit.message, commit.author.name, commit.author.date, stats, html_url]
    everyday: [message, branch, change, last, history, log]
    holds:
      user: [author, committer]
      resource: [commit, commit.tree, parents]
      repository: [repository]
      changed-file: [files]
    on_demand:
      signature: { fields: [commit.verification] }
      contact: { fields: [commit.author.email, commit.committer.email] }
      committer: { fields: [commit.committer, committer] }
      parents: { fields: [parents, commit.tree] }
      flags: { fields: [commit.comment_count=0, score] }
    noise_if_scalar: [comments_url]

  - object: github-repository
    tools: [search_repositories, list_notifications]
    summary: name, description, owner, counts, dates, link
    shapes: [[full_name, node_id, owner], [full_name, stargazers_count, html_url]]
    like: [resource, repository-links]
    keep: [
      name, full_name, description, html_url, language, topics, default_branch, stargazers_count,
      forks_count, open_issues_count, private, fork, archived, homepage, license.name,
    ]
    holds:
      user: [owner, organization]
      resource: [license]
      repository: [parent, source, template_repository]
    on_demand:
      ids: { fields: [id] }
      clone: { fields: [clone_url, ssh_url, git_url, svn_url, mirror_url, temp_clone_token] }
      permissions: { fields: [permissions] }
      settings:
        fields: [
          has_issues, has_projects, has_downloads, has_wiki, has_pages, has_discussions,
          allow_forking, allow_squash_merge, allow_merge_commit, allow_rebase_merge,
          allow_auto_merge, allow_update_branch, delete_branch_on_merge,
          web_commit_signoff_required, use_squash_pr_title_as_default, squash_merge_commit_message,
          squash_merge_commit_title, merge_commit_message, merge_commit_title,
          security_and_analysis,
        ]
      flags:
        fields: [
          forks==forks_count, open_issues==open_issues_count, watchers==watchers_count,
          disabled=false, is_template=false, score,
        ]

  - object: github-user
    tools: [search_users, search_orgs, list_repository_collaborators]
    summary: login, profile, role
    shapes: [[login, node_id, gravatar_id], [login, followers_url], [login, profile_url]]
    like: [resource, user-links]

  - object: github-milestone
    shapes: [[labels_url, creator, open_issues]]
    like: [resource]
    holds:
      user: [creator]
    noise_if_scalar: [labels_url]

  - object: github-release
    tools: [list_releases, get_latest_release, get_release_by_tag]
    summary: tag, notes, author, dates, assets
    shapes: [[assets_url, upload_url]]
    like: [resource]
    keep: [id, tag_name, name, body, html_url, published_at, prerelease, assets.name]
    everyday: [release]
    holds:
      user: [author, assets.uploader]
      resource: [assets, reactions]
    on_demand:
      reactions: { fields: [reactions] }
      urls: { fields: [tarball_url, zipball_url] }
      uploaders: { fields: [assets.uploader] }
    noise_if_scalar: [assets_url, upload_url]

  - object: github-workflow-run
    tools: [actions_get, actions_list]
    summary: status, branch, commit, actor, dates, link
    shapes: [[run_number, workflow_id, head_sha]]
    like: [resource]
    keep: [id, name, status, conclusion, head_branch, event, html_url]
    everyday: [run, workflow run, build, failed, passed]
    holds:
      user: [actor, triggering_actor]
      repository: [repository, head_repository]
    on_demand:
      ids: { fields: [check_suite_node_id] }
      urls: { fields: [logs_url, artifacts_url] }
      flags: { fields: [triggering_actor==actor, head_repository==repository] }
    noise_if_scalar: [jobs_url, check_suite_url, cancel_url, rerun_url, workflow_url]

  - object: github-code-match
    tools: [search_code]
    summary: path, matches, repository, link
    shapes: [[path, git_url, repository]]
    like: [resource]
    keep: [name, path, sha, html_url, text_matches]
    holds:
      repository: [repository]
    noise_if_scalar: [git_url]

parts:
  - object: user
    like: [resource, user-links]
    keep: [login]
    on_demand:
      ids: { fields: [id] }
      urls: { fields: [html_url, profile_url] }
      flags: { fields: [type=User, site_admin=false, user_view_type] }

  - object: label
    like: [resource]
    on_demand:
      ids: { fields: [id] }
      label_details: { fields: [color, default, description] }

  - object: milestone
    like: [resource]
    keep: [number, title, state, due_on]
    holds:
      user: [creator]
    on_demand:
      ids: { fields: [id] }
      milestone_details:
        fields: [
          creator, description, html_url, open_issues, closed_issues, created_at, updated_at,
          closed_at,
        ]
    noise_if_scalar: [labels_url]

  - object: changed-file
    on_demand:
      urls: { fields: [blob_url, raw_url] }
      patches: { fields: [patch] }
    noise_if_scalar: [contents_url]

  - object: app
    holds:
      user: [owner]

  # The repository that contains another object.
  - object: repository
    like: [resource, repository-links]
    holds:
      user: [owner]
      resource: [license]
    on_demand:
      ids: { fields: [id] }
      clone: { fields: [clone_url, ssh_url, git_url, svn_url, mirror_url] }

  - object: resource
    on_demand:
      ids: { fields: [node_id] }
    noise_if_scalar: [url]

  - object: user-links
    on_demand:
      avatars: { fields: [avatar_url] }
    noise_if_scalar: [
      gravatar_id, followers_url, following_url, gists_url, starred_url,
      subscriptions_url, organizations_url, repos_url, events_url, received_events_url,
    ]

  - object: repository-links
    noise_if_scalar: [
      archive_url, assignees_url, blobs_url, branches_url, collaborators_url, comments_url,
      commits_url, compare_url, contents_url, contributors_url, deployments_url, downloads_url,
      events_url, forks_url, git_commits_url, git_refs_url, git_tags_url, hooks_url,
      issue_comment_url, issue_events_url, issues_url, keys_url, labels_url, languages_url,
      merges_url, milestones_url, notifications_url, pulls_url, releases_url, stargazers_url,
      statuses_url, subscribers_url, subscription_url, tags_url, teams_url, trees_url,
    ]

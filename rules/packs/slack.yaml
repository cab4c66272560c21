# Slack's Web API objects.

everyday: [slack, channel, workspace, people, member]

when:
  flags: ["*", details, new, which workspace, what workspace]
  time_zone: ["*", contact]
  formatting: [details, normalized]
  permissions: ["*", owner, own]

objects:
  - object: slack-message
    tools: [
      slack_get_channel_history, slack_get_thread_replies, slack_search_messages,
      slack_read_channel, slack_read_thread, slack_search_public, slack_search_public_and_private,
      conversations_history, conversations_replies, conversations_search_messages,
    ]
    summary: text, sender, time, channel, thread, reactions, files, link
    shapes: [[type=message, ts]]
    keep: [text, user, username, ts, thread_ts, reply_count, permalink, reactions, blocks]
    everyday: [message, thread, reply, conversation, discussion, say, said, wrote, posted, sent]
    holds:
      slack-file: [files]
      slack-channel: [channel]
      profile: [user_profile]
    on_demand:
      flags:
        fields: [
          client_msg_id, iid, team, source_team, user_team, last_read, subscribed, unread_count,
          is_locked=false, score,
        ]
    noise: [bot_profile.icons]

  - object: slack-channel
    tools: [slack_list_channels, slack_search_channels, channels_list]
    summary: name, topic, purpose, member count
    shapes: [[id, is_channel], [id, is_mpim]]
    keep: [id, name, topic.value, purpose.value, num_members]
    on_demand:
      permissions:
        fields: [
          is_shared=false, is_ext_shared=false, is_org_shared=false, is_pending_ext_shared=false,
          pending_shared=empty, pending_connected_team_ids=empty, shared_team_ids, is_private=false,
        ]
      flags:
        fields: [
          name_normalized==name, is_channel=true, is_group=false, is_im=false, is_mpim=false,
          is_general=false, is_archived=false, unlinked=0, previous_names=empty, context_team_id,
          parent_conversation=empty, topic.creator, topic.last_set, purpose.creator,
          purpose.last_set,
        ]

  - object: slack-user
    tools: [
      slack_get_users, slack_get_user_profile, slack_read_user_profile, slack_search_users,
      users_search,
    ]
    summary: id, names, title, email, phone, status, admin roles
    shapes: [[id, team_id, profile.real_name]]
    ambiguous_shapes: [[id, team_id, profile]]
    keep: [id, name, real_name]
    holds:
      profile: [profile]
    on_demand:
      time_zone: { fields: [tz_label, tz_offset] }
      permissions:
        fields: [
          is_admin=false, is_owner=false, is_primary_owner=false, is_restricted=false,
          is_ultra_restricted=false, has_2fa, who_can_share_contact_card,
        ]
      flags:
        fields: [color, team_id, deleted=false, is_bot=false, is_app_user=false, is_email_confirmed]

  - object: slack-profile
    shapes: [[real_name_normalized, display_name_normalized]]
    like: [profile]

  - object: slack-file
    tools: [slack_search_files]
    summary: name, type, size, owner, link
    shapes: [[id, filetype, pretty_type]]
    keep: [id, name, title, user, permalink]
    everyday: [file]
    on_demand:
      flags:
        fields: [
          timestamp==created, display_as_bot, editable, external_type=empty, is_external=false,
          public_url_shared=false, permalink_public, url_private_download, original_w, original_h,
          image_exif_rotation, groups=empty, ims=empty, username=empty,
        ]
    noise_if_scalar: [thumb_*, deanimate_gif, pjpeg]

parts:
  - object: profile
    on_demand:
      formatting: { fields: [real_name_normalized==real_name, display_name_normalized==display_name] }
      flags: { fields: [team, status_emoji_display_info, status_text_canonical, is_custom_image] }
      avatars: { fields: [image_192] }
    # The other sizes of the avatar.
    noise_if_scalar: [image_*, avatar_hash]

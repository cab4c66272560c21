# The noise of objects that no pack describes. Such an object may be written back, so only fields
# that are unmistakably not its data are listed.
parts:
  - object: generic
    noise: [
      self=http*, selfLink=*/*, selfUrl=http*, _links.self, _links=empty, avatar=http*, avatarUrls,
      avatar_*=http*, "*_avatar_url=http*", profile_image_url*=http*, url=api_self_link,
      link=api_self_link, href=api_self_link, uri=api_self_link,
    ]
    noise_if_scalar: [etag, _etag, "@odata*etag", gravatar_id]

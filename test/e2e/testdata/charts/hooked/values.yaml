{data: {}, exit: {post-install: 0, pre-delete: 0}}

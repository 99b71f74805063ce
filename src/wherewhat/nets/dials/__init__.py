"""The networks of `dials`, in which a code is an angle."""

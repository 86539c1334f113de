"""The AOIL and ILSTM papers' figures beside ours."""

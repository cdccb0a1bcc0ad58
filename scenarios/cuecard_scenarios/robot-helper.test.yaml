tests:
  - name: a request goes to the robot, and its plan is read back as written
    turns:
      - say: Bring me the book.
        calls: {cuecard.robot: {text: Bring me the book.}}
      - tool_result: {kind: plan, say: I will bring you the book.}
        model: Here it is already!
        reply_has: I will bring you the book
        reply_lacks: already
  - name: the answer to a question joins the request
    turns:
      - say: Bring me a snack.
      - tool_result: {kind: question, say: The apple or the crisps?}
      - say: The apple.
        calls: {cuecard.robot: {text: Bring me a snack. The apple.}}
  - name: small talk goes to the model
    turns:
      - say: How are you?
      - tool_result: {kind: talk}
        model: Fully charged, thank you.
        reply_has: Fully charged

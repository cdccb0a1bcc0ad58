tests:
  - name: a visitor is signed in
    turns:
      - say: Hello, my name is Test Visitor.
      - say: My printer is broken
      - {say: There are three of us, reply_has: "Test Visitor, a party of 3, for support"}
      - say: Yes please
        calls:
          sign_in: {visitor: Test Visitor, team: support, party: 3}
      - tool_result: {number: 7, room: the lounge}
        reply_has: badge is number 7
        stage: end

  - name: a mistake can be put right, and a failure is owned up to
    turns:
      - say: Test Visitor
      - say: sales
      - {say: twenty, verdict: refused}
      - say: two
      - {say: "No", stage: visitor}
      - say: Test Visitor
      - say: accounts
      - say: one
      - say: "Yes"
      - {tool_fails: true, reply_has: ring the bell, reply_lacks: badge}

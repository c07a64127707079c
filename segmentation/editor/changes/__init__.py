"""What a person does in the editor: corrections, changes to the steps, and undoing either."""

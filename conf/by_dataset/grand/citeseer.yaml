steps: 2
views: 2
consistency: 0.7
temperature: 0.3
input_dropout: 0
dropout: 0.2

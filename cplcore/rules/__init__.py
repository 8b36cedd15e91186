"""What a rule is: its terms and conditions, how it is typed and written, and which rows obey it.

text --parser--> Equation, Condition --Evaluator--> numbers and masks --labelling--> groups
"""

class Dog {}
